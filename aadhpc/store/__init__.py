"""The verdict store and its log, and how long they keep what they hold. No SQL or connection leaves this folder."""
