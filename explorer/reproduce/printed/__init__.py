"""What the papers print, misprints included. Each module is data alone."""
