"""The verdict store and its log, and how long they keep what they hold."""
