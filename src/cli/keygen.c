/* trefoil keygen: makes a party's key, or all that three parties on one host need. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/options.h"
#include "trefoil/cluster.h"

static trf_status make_key(const char *name, trf_error *error) {
    trf_key *key;
    CLI_TRY(CLI_KEEP(key = trf_key_generate(error), trf_key_free, error));
    CLI_TRY(trf_key_save(key, name, error));
    (void)fprintf(stderr,
                  "Keep %s.key to yourself. A party's %s.pub goes in the cluster file, and a "
                  "client's in the folder of --clients.\n",
                  cli_printable(name), cli_printable(name));
    return TRF_OK;
}

static trf_status make_local_cluster(const char *folder, trf_error *error) {
    if (mkdir(folder, 0700) && errno != EEXIST)
        return cli_refuse(error, "cannot make the folder %s: %s", folder, strerror(errno));
    trf_key *keys[3];
    trf_cluster *cluster;
    CLI_TRY(CLI_KEEP(cluster = trf_cluster_local(keys, error), trf_cluster_free, error));
    for (int i = 0; i < 3; i++)
        CLI_TRY(CLI_KEEP(keys[i], trf_key_free, error));
    for (int i = 0; i < 3; i++)
        CLI_TRY(trf_key_save(keys[i], cli_format("%s/party%d", folder, i), error));
    return trf_cluster_save(cluster, cli_format("%s/cluster.ini", folder), error);
}

trf_status cli_keygen(int argc, char **argv, trf_error *error) {
    bool local = false;
    cli_syntax syntax = {
        .usage = "keygen NAME [--local]",
        .about = "Writes a new secret key to NAME.key, with mode 0600, and its public half to\n"
                 "NAME.pub. It never replaces a key.",
        .operands = {.least = 1, .most = 1}};
    cli_option(&syntax, "local", NULL, "write three keys and a loopback cluster.ini into NAME/",
               cli_parse_flag, &local);
    CLI_TRY(cli_parse(&syntax, argc, argv, error));
    const char *name = syntax.operands.given.items[0];
    return local ? make_local_cluster(name, error) : make_key(name, error);
}
