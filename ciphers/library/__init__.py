"""Published ciphers, each as a family whose parameters give its sizes and rounds."""
