"""How good the decisions are: poolwarden beside published rules, on simulated pools that obey them."""
