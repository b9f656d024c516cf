/* Several owners' files in one job: columns, owners and ids, and what a job may write over. */
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/samples.h"
#include "onnx/sketch.h"

/* y = 10 a + b, for rows of (a, b). */
static void put_model(void) {
    sketch("input x f32 n,2\ninit w f32 2,1 = 10 1\ny = MatMul x w\noutput y");
}

#define INFER "trefoil infer model.onnx --output y.npy "
#define STACKED INFER "--input a.csv@0 --input b.csv@2 "

static void assert_y(const double *right, size_t count) {
    assert_close(get_npy("y.npy", text_of("%zu,1", count)), right, count);
}

static void named_columns_are_put_in_one_order(void **state) {
    (void)state;
    put_model();
    put_text("a.csv", "income,age\n1,2\n");
    put_text("b.csv", "Age,income\n3,4\n5,6\n");
    for (const char *const *mode = (const char *[]){"local", "sim", "plain", NULL}; *mode; mode++) {
        assert_string_equal(succeeds(STACKED "--quiet --mode %s", *mode)->err, "");
        assert_y((double[]){12, 43, 65}, 3);
    }
    succeeds(INFER "--input b.csv@public --input a.csv@0 --input b.csv@0 --batch 2");
    assert_y((double[]){34, 56, 21, 34, 56}, 5);
    succeeds(INFER "--input a.csv@0 --input b.csv@public");
    assert_y((double[]){12, 43, 65}, 3);
}

static void other_names_are_joined_by_position_or_refused(void **state) {
    (void)state;
    put_model();
    put_text("a.csv", "income,age\n1,2\n");
    put_text("b.csv", "3,4\n");
    assert_string_equal(succeeds(STACKED "--quiet")->err, "");
    put_text("b.csv", "salary,age\n3,4\n");
    ends(start(STACKED), 0, "Warning: b.csv names its columns otherwise than a.csv");
    assert_y((double[]){12, 34}, 2);
    put_text("b.csv", "age,salary\n5,6\n");
    fails(2, "b.csv has its column 'age' in another place than a.csv", STACKED);
    ends(start(STACKED "--columns age,salary"), 0, "by position");
    assert_y((double[]){12, 56}, 2);
    ends(start(INFER "--input a.csv@0 --input a.csv@2 --columns age,income"), 0, "by position");
    assert_y((double[]){12, 21}, 2);
    put_text("b.csv", "age,age\n5,6\n");
    ends(start(STACKED), 0, "by position");
}

#define SIDES INFER "--join columns --input a.csv@0 --id who --input b.csv@2 "

static void ids_are_compared(void **state) {
    (void)state;
    put_model();
    put_text("a.csv", "who,a\nann,1\nbob,2\ncy,3\n");
    put_text("b.csv", "b,key\n4,ann\n5,bob\n6,cy\n");
    succeeds(SIDES "--id key --precision 24");
    assert_y((double[]){14, 25, 36}, 3);
    ends(start(SIDES "--except key"), 0, "a.csv has --id but b.csv has none");

    succeeds("rm y.npy");
    for (const char *const *rows =
             (const char *[]){"5,bob\n4,ann\n6,cy", "4,ann\n5,bob\n6,Cy", NULL};
         *rows; rows++) {
        put_text("b.csv", text_of("b,key\n%s\n", *rows));
        for (const char *const *mode = (const char *[]){"local", "plain", NULL}; *mode; mode++) {
            const process *job = fails(2, "a.csv and b.csv do not have the same ids",
                                       SIDES "--id key --mode %s", *mode);
            assert_null(strstr(job->err, "bob"));
        }
    }
    assert_int_not_equal(access("y.npy", F_OK), 0);
    fails(2, "same ids",
          "trefoil check model.onnx --join columns --input a.csv --id who --input b.csv --id key");
}

#define TRAIN                                                                                      \
    "trefoil train model.onnx --loss mse --lr 0.1 --no-shuffle --rounding exact --mode sim "       \
    "--input x0.csv@0 --id id --input x1.csv@1 --id id "

static void put_training_rows(void) {
    put_model();
    put_text("x0.csv", "id,a,b\np,1,0\nq,0,1\nr,1,1\n");
    put_text("x1.csv", "id,a,b\ns,0.5,0\n");
    put_text("y0.csv", "id,y\np,1\nq,2\nr,3\n");
    put_text("y1.csv", "id,y\ns,4\n");
}

static void labels_meet_their_owners_rows(void **state) {
    (void)state;
    put_training_rows();
    succeeds(TRAIN "--labels y0.csv@0 --id id --labels y1.csv@1 --id id --save right.onnx");
    ends(start(TRAIN "--labels y1.csv@1 --except id --labels y0.csv@0 --except id --save new.onnx"),
         0, "Each owner's rows are paired with its own");
    succeeds("cmp right.onnx new.onnx");
    /* Only the order as typed fits these, which each owner holds for the other's rows. */
    succeeds(TRAIN "--labels y0.csv@1 --id id --labels y1.csv@0 --id id --save crossed.onnx");
    succeeds("cmp right.onnx crossed.onnx");
    put_text("p.csv", "y\n1\n");
    put_text("qr.csv", "y\n2\n3\n");
    ends(start(TRAIN "--labels y1.csv@1 --except id --labels p.csv@0 --labels qr.csv@0 --save "
                     "split.onnx"),
         0, "x0.csv has --id but p.csv has none");
    succeeds("cmp right.onnx split.onnx");
    fails(2, "match in neither",
          TRAIN "--labels y1.csv@1 --except id --labels y0.csv@2 --except id --save new.onnx");
    put_text("two.csv", "y\n1\n2\n");
    fails(2, "match in neither", TRAIN "--labels two.csv@1 --labels two.csv@0 --save new.onnx");
}

static void the_ids_of_labels_are_compared_across_other_cuts(void **state) {
    (void)state;
    put_training_rows();
    put_text("all.csv", "id,y\np,1\nq,2\nr,3\ns,4\n");
    succeeds(TRAIN "--labels all.csv@2 --id id --save new.onnx");
    put_text("all.csv", "id,y\ns,4\np,1\nq,2\nr,3\n");
    fails(2, "x0.csv, ... and all.csv do not", TRAIN "--labels all.csv@2 --id id --save new.onnx");
}

static void a_job_keeps_what_it_needs(void **state) {
    (void)state;
    put_job(2);
    put_npy("labels.npy", "2", (double[]){0, 1});
    succeeds("trefoil keygen --local keys");
    succeeds("sh -c 'cp keys/party2.key key.csv && cp x.npy x0.npy && ln -s m.onnx model.csv'");
    succeeds("cksum keys/* m.onnx *.npy *.csv >before");
    static const char *const cases[][2] = {
        {"infer m.onnx --output y.npy --report keys/party0.key", "holds a key"},
        {"infer m.onnx --output y.npy --report keys/party1.pub", "holds a key"},
        {"infer m.onnx --output y.npy --report keys/cluster.ini", "a cluster file"},
        {"infer m.onnx --output y.npy --report ./m.onnx", "overwrite the model"},
        {"infer m.onnx --output y.npy --report x.npy", "an input of party 1"},
        {"infer m.onnx --output y.npy --report out/../y.npy", "two outputs"},
        {"infer m.onnx --output key.csv", "holds a key"},
        {"infer m.onnx --output model.csv", "overwrite the model"},
        {"infer m.onnx --output x.npy@2", "an input of party 1"},
        {"infer m.onnx --output x0.npy --input x0.npy@0 --mode plain", "an input of party 0"},
        {"infer m.onnx --output x.npy@public", "an input of party 1"},
        {"infer m.onnx --output x0.npy --input x0.npy@public", "an input of all parties"},
        {"infer m.onnx --output y.npy@0 --output ./y.npy@1", "two outputs"},
        {"cost m.onnx --report m.onnx", "overwrite the model"},
        {"check m.onnx --report x.npy", "an input"},
        {"train m.onnx --save n.onnx --losses x.npy", "an input"},
        {"train m.onnx --save n.onnx --losses labels.npy", "an input"},
        {"train m.onnx --save n.onnx --losses key.csv", "holds a key"},
        {"train m.onnx --save keys/party0.key", "holds a key"},
        {"train m.onnx --save x.npy", "an input"},
        {"train m.onnx --save-trained m.onnx", "overwrite the model"},
        {"train m.onnx --save n.onnx@0 --save n.onnx@1", "two outputs"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        fails(2, cases[i][1], "trefoil %s --input x.npy %s", cases[i][0],
              cases[i][0][0] == 't' ? "--labels labels.npy --loss cross-entropy --lr 1" : "");
    fails(2, "holds a key", "trefoil strip m.onnx keys/party0.key");
    fails(2, "holds a key", "trefoil bench --report keys/party0.key");
    succeeds("sh -c 'cksum keys/* m.onnx *.npy *.csv | cmp - before'");
}

static void a_model_keeps_its_external_weights(void **state) {
    (void)state;
    write_bytes("w.npy", (float[]){10, 1}, 2 * sizeof(float));
    sketch("input x f32 n,2\nexternal w f32 2,1 = location=w.npy\ny = MatMul x w\noutput y");
    put_text("a.csv", "1,2\n");
    fails(2, "the model's weights", "trefoil infer model.onnx --input a.csv --output w.npy");
}

static unsigned mode_of(const char *path) {
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    return info.st_mode & 0777;
}

static void replaced_files_keep_their_mode(void **state) {
    (void)state;
    put_job(2);
    put_text("r.json", "");
    assert_true(chmod("x.npy", 0600) == 0 && chmod("r.json", 0600) == 0);
    succeeds("trefoil infer m.onnx --input x.npy --output x.npy --report r.json");
    check_result("x.npy", 2);
    assert_true(reported("r.json", "bytes") > 0);
    assert_int_equal(mode_of("x.npy"), 0600);
    assert_int_equal(mode_of("r.json"), 0600);
}

static void a_files_notes_and_encoding_reach_the_command(void **state) {
    (void)state;
    put_model();
    put_text("a.csv", "Gr\xf6\xdf"
                      "e,b,c\n1,2,9\n,,\n3,4,9\n");
    fails(2, "--encoding", INFER "--input a.csv --columns Größe,b");
    ends(start(INFER "--input a.csv --columns Größe,b --encoding windows-1252"), 0,
         "Warning: a.csv");
    assert_y((double[]){12, 34}, 2);
}

static void an_input_that_is_rewritten_ends_the_job(void **state) {
    (void)state;
    put_job(200000);
    process *job = start("trefoil infer m.onnx --input x.npy --output out/y.npy --batch 4 "
                         "--in-flight 1");
    await_output(local_party(job, 1));
    succeeds("dd if=/dev/zero of=x.npy bs=8 seek=1000 count=1 conv=notrunc");
    ends(job, 2, "x.npy changed while it was being read");
    assert_int_equal(count_files("out"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        command_test(named_columns_are_put_in_one_order),
        command_test(other_names_are_joined_by_position_or_refused),
        command_test(ids_are_compared),
        command_test(labels_meet_their_owners_rows),
        command_test(the_ids_of_labels_are_compared_across_other_cuts),
        command_test(a_job_keeps_what_it_needs),
        command_test(a_model_keeps_its_external_weights),
        command_test(replaced_files_keep_their_mode),
        command_test(a_files_notes_and_encoding_reach_the_command),
        command_test(an_input_that_is_rewritten_ends_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
