"""What was shown, what that says of items and pairs, and where each new item's trial stands."""
