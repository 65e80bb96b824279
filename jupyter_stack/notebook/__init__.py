"""The magics, and everything else that talks to IPython."""
