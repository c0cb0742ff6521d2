"""The code behind `make paper`. It is no part of the installed package."""
