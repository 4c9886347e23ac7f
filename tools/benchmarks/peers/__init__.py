"""One harness for each library that we compare with. These import nothing of ours, so any venv can run them."""
