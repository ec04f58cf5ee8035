"""The routes of the console, a module for each part.

A GET answers at once. Whatever needs a dataset's values is left out of it, and the page's script then asks for that
part with a POST to the same address.
"""
