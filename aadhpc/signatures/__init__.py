"""YARA rules that know miners and crackers, and the code that applies them. It imports no NumPy."""
