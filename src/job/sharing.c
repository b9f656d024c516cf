#include "job/sharing.h"

#include <string.h>

#include "job/text.h"

static const char *own_file(const trf_party *party, const char *name, trf_arena *arena) {
    return trf_text(arena, "%s.%d", name, party->number);
}

static trf_status needs_keys(const char *name, trf_error *error) {
    return trf_refuse_input(error,
                            "the sharing %s is sealed to the parties' keys: give --cluster, "
                            "--party and --key, or --keys in local mode",
                            name);
}

trf_status trf_sharing_open(const trf_session *session, const char *name, trf_arena *arena,
                            trf_share_reader **reader) {
    const trf_party *party = session->party;
    if (!session->options.key)
        return needs_keys(name, arena->error);
    const char *path = own_file(party, name, arena);
    *reader = trf_share_reader_open(path, session->options.key, arena->error);
    if (*reader && trf_share_reader_party(*reader) != party->number)
        return trf_refuse_input(arena->error,
                                "%s holds the shares of party %d, not those of party %d", path,
                                trf_share_reader_party(*reader), party->number);
    return arena->error->status;
}

bool trf_sharing_is_of(const trf_share_reader *reader, const uint8_t digest[TRF_DIGEST_BYTES]) {
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    return sharing->note_bytes == TRF_DIGEST_BYTES &&
           memcmp(sharing->note, digest, TRF_DIGEST_BYTES) == 0;
}

trf_status trf_sharing_propose(trf_party *party, const char *name, const trf_share_reader *reader,
                               trf_arena *arena) {
    const trf_sharing *sharing = trf_share_reader_sharing(reader);
    return trf_party_propose(party, trf_text(arena, "which sharing the files of %s are from", name),
                             sharing->id, sizeof sharing->id);
}

trf_status trf_sharing_prepare(const trf_session *session, const char *name, const char *seal_to,
                               trf_arena *arena, trf_public_key *recipient) {
    const trf_party *party = session->party;
    if (party->plain)
        return trf_refuse_input(arena->error, "plaintext mode has no shares to write to %s", name);
    if (seal_to)
        TRF_TRY(trf_public_key_load(seal_to, recipient, arena->error));
    else if (session->options.key)
        *recipient = trf_key_public(session->options.key);
    else
        return needs_keys(name, arena->error);
    trf_shared_tensor tensor = {.name = "trial", .shape = TRF_SCALAR, .kind = TRF_INTEGER};
    trf_share_writer_free(trf_share_writer_open(own_file(party, name, arena),
                                                TRF_SHARING(.tensors = &tensor, .tensor_count = 1),
                                                party->number, *recipient, arena->error));
    return arena->error->status;
}

trf_status trf_sharing_create(trf_party *party, const char *name, trf_sharing sharing,
                              trf_public_key recipient, bool guarded, trf_arena *arena,
                              trf_share_writer **writer) {
    TRF_TRY(trf_party_common_random(party, sharing.id, sizeof sharing.id));
    *writer = (guarded ? trf_share_writer_open_guarded : trf_share_writer_open)(
        own_file(party, name, arena), &sharing, party->number, recipient, arena->error);
    return arena->error->status;
}
