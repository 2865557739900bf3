"""What runs on compute nodes. Each file travels as text in the batch script.

So each stands alone, and keeps to Python 3.6 and its standard library.
"""
