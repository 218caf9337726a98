// What the roles ask of a BGV library, as a C interface. Written by fhe-explorer; the same for any design.
//
// The library's side holds the keys, and the latest ciphertext of a result. A function that saves appends to its file. One that loads
// starts at an offset, in a file whose checksum has been verified.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct Lanes;  // what a party knows in the clear about each lane

// Makes the BGV keys, and encrypts the cipher's key under the public one.
void make_keys(struct Lanes *secrets);
void save_secret_key(char *path);
void load_secret_key(char *path, uint64_t offset);

// The server's keys are the evaluation keys and the cipher's encrypted key.
void save_server_keys(char *path);
void load_server_keys(char *path, uint64_t offset);

// Makes of the encrypted key the ciphertexts that every batch starts from.
void expand_key(void);

// Runs the schedule on one batch. It makes each ciphertext of the result the latest in turn, and calls `deliver`.
void evaluate(struct Lanes *known);

// These are for the latest ciphertext. Loading one gives the offset of the next. Decrypting fills the slots, lane after
// lane, and gives the capacity in bits.
void save_result(char *path);
uint64_t load_result(char *path, uint64_t offset);
double decrypt_result(uint64_t *slots);

// The roles' side: the whole command line, the taker of results, the report of the schedule's progress, and a way to end
// with a message, a status and no unfinished file.
int run_command(int count, char **arguments);
void deliver(void);
void reach_part(size_t number, size_t total);
void fail(const char *message, int status);

#ifdef __cplusplus
}
#endif
