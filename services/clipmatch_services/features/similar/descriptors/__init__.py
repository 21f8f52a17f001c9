"""One module for each descriptor, which defines DESCRIPTOR. The command's help lists them in clipmatch.looks."""
