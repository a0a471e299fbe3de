"""Recommendations for apps whose users have friends."""
