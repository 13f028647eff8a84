"""What the library needs of the machine: files, processes, devices and the terminal."""
