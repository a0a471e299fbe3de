"""Fits SocialJGCF with torch. No process that loads torch may load FAISS."""
