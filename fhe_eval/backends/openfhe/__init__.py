"""OpenFHE's BGVrns, TFHE and FHEW, computed in a second process under the Python that its wheel needs."""
