"""Categories of job behaviour, after Zhang, You, Hadri and Fahey (2012)."""
