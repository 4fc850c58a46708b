"""A simulated underwater LED link: the light source, the water and the scope."""
