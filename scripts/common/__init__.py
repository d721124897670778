"""What the scripts of several folders share.

Python looks for imports beside the script that it runs. So each folder of Python commands holds a
symbolic link to this one.
"""
