"""One module a kind of experiment. `registry` lists them and `engine` runs them."""
