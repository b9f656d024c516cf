#include "links.h"

#include <string.h>

proxy *links[3], *other_links[3];
process *parties[3];

void put_proxied_cluster(const char *path, proxy *made[3]) {
    trf_cluster *cluster = trf_cluster_load("keys/cluster.ini", NULL);
    assert_non_null(cluster);
    const char *text = "";
    for (int p = 0; p < 3; p++) {
        trf_member *member = &cluster->parties[p];
        assert_int_equal(trf_address_local(&member->bind, NULL), TRF_OK);
        member->address = member->bind;
        made[p] = proxy_before(&member->address);
        text =
            text_of("%s[party%d]\naddress = %s\nbind = %s\npublic_key = %s\n", text, p,
                    trf_address_text(&member->address).text, trf_address_text(&member->bind).text,
                    trf_public_key_text(member->public_key).text);
    }
    put_text(path, text);
    trf_cluster_free(cluster);
}

int start_proxies(void **state) {
    if (command_setup(state))
        return -1;
    succeeds("trefoil keygen --local keys");
    put_proxied_cluster("keys/cluster.ini", links);
    return 0;
}

int end_proxies(void **state) {
    for (int p = 0; p < 3; p++) {
        proxy_end(links[p]);
        proxy_end(other_links[p]);
        other_links[p] = NULL;
    }
    return command_teardown(state);
}

void start_three(const char *command) {
    for (int p = 0; p < 3; p++)
        links[p]->passed[BULK_PORT] = 0;
    for (int p = 0; p < 3; p++)
        parties[p] = start_party(p, "trefoil %s --threads 1 --report report%d.json", command, p);
}

void all_end(int status, const char *words) {
    for (int p = 0; p < 3; p++)
        ends(parties[p], status, words);
}

int count_of(const char *text, const char *words) {
    int count = 0;
    for (; (text = strstr(text, words)); text++)
        count++;
    return count;
}
