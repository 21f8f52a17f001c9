"""The process that reads a source and repacks it for the server, without decoding it.

It is a process because a thread inside FFmpeg cannot be interrupted: it would hold its port, and delay the exit.
"""
