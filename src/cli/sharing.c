#include "cli/sharing.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/files.h"

trf_status cli_public_key_load(const char *path, trf_public_key *key, trf_error *error) {
    FILE *stream = fopen(path, "re");
    if (!stream)
        return cli_refuse(error, "cannot read %s: %s", path, strerror(errno));
    int words = fscanf(stream, " %95s", key->text);
    (void)fclose(stream);
    return words == 1 ? TRF_OK : cli_refuse(error, "%s holds no public key", path);
}

static const char *own_file(const cli_party *self, const char *name) {
    return cli_format("%s.%d", name, self->number);
}

static trf_status needs_keys(const cli_party *self, const char *name) {
    return cli_refuse(self->error,
                      "the sharing %s is sealed to the parties' keys: give --cluster, --party and "
                      "--key, or --keys in local mode",
                      name);
}

trf_status cli_sharing_open(cli_party *self, const char *name, trf_share_reader **reader) {
    if (!self->key)
        return needs_keys(self, name);
    const char *path = own_file(self, name);
    CLI_TRY(CLI_KEEP(*reader = trf_share_reader_open(path, self->key, self->error),
                     trf_share_reader_free, self->error));
    if (trf_share_reader_party(*reader) != self->number)
        return cli_refuse(self->error, "%s holds the shares of party %d, not those of party %d",
                          path, trf_share_reader_party(*reader), self->number);
    return TRF_OK;
}

trf_status cli_sharing_propose(cli_party *self, const char *name, const trf_share_reader *reader) {
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    return trf_party_propose(self->party,
                             cli_format("which sharing the files of %s are from", name),
                             sharing->id, sizeof sharing->id);
}

trf_status cli_sharing_prepare(cli_party *self, const char *name, const char *seal_to,
                               trf_public_key *recipient) {
    if (self->mode == CLI_PLAIN)
        return cli_refuse(self->error, "plaintext mode has no shares to write to %s", name);
    if (seal_to)
        CLI_TRY(cli_public_key_load(seal_to, recipient, self->error));
    else if (self->key)
        *recipient = trf_key_public(self->key);
    else
        return needs_keys(self, name);
    trf_shared_tensor tensor = {.name = "trial", .shape = TRF_SCALAR, .kind = TRF_INTEGER};
    trf_share_writer *trial = trf_share_writer_open(
        own_file(self, name), TRF_SHARING(.tensors = &tensor, .tensor_count = 1), self->number,
        *recipient, self->error);
    trf_status status = trial ? TRF_OK : cli_failure(self->error);
    trf_share_writer_free(trial);
    return status;
}

trf_status cli_sharing_create(cli_party *self, const char *name, trf_sharing sharing,
                              trf_public_key recipient, bool guarded, trf_share_writer **writer) {
    CLI_TRY(trf_party_common_random(self->party, sharing.id, sizeof sharing.id));
    *writer = (guarded ? trf_share_writer_open_guarded : trf_share_writer_open)(
        own_file(self, name), &sharing, self->number, recipient, self->error);
    return CLI_KEEP(*writer, trf_share_writer_free, self->error);
}
