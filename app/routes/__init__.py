"""The endpoints, one module for each noun. `application.py` lists the modules."""
