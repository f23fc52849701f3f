"""How often a tool is let stand in for another, rightly and wrongly."""
