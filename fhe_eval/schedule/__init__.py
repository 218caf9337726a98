"""From a circuit to steps on ciphertexts."""
