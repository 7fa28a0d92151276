"""From lists and what they are judged by to figures with intervals."""
