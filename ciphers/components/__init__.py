"""Parts from which ciphers are built."""
