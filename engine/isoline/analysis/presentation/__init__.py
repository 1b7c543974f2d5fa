"""An analysis as tables, plots and text. `Analysis` imports these modules only when a method needs them."""
