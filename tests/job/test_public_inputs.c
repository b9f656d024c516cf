/* A public input that chooses a branch, as a voice detector's sample rate does. */
#include "cli/samples.h"
#include "onnx/sketch.h"

#define MODEL                                                                                      \
    "input x f32 n,2; input sr i64 -; init high i64 - = 16000; c = Equal sr high;"                 \
    "y = If c then_branch={init w f32 2 = 2; t = Mul x w; output t}"                               \
    " else_branch={init w f32 2 = -1; t = Mul x w; output t}; output y f32 n,2"
#define DATA "model.onnx --input x=x.npy --input sr=sr.npy"

static void it_chooses_the_weights_that_run_and_learn(void **state) {
    (void)state;
    sketch(MODEL);
    put_npy("x.npy", "3,2", (double[]){1, 2, 3, 3, 2, 1});
    put_npy("sr.npy", "", (double[]){16000});
    succeeds("trefoil infer " DATA "@public --output y.npy --batch 2");
    assert_close(get_npy("y.npy", "3,2"), (double[]){2, 4, 6, 6, 4, 2}, 6);
    succeeds("trefoil cost " DATA "@public");
    fails(2, "sr=FILE@public", "trefoil infer " DATA " --output y.npy --mode plain");
    fails(2, "sr=FILE@public", "trefoil cost model.onnx");

    put_npy("sr.npy", "", (double[]){8000});
    succeeds("trefoil train " DATA "@public --labels x.npy --loss mse --lr 0.2 --epochs 8 "
             "--save model.new.onnx --mode sim");
    succeeds("trefoil infer model.new.onnx --input x=x.npy --input sr=sr.npy@public "
             "--output y.npy --mode plain");
    assert_close(get_npy("y.npy", "3,2"), (double[]){1, 2, 3, 3, 2, 1}, 6);
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(it_chooses_the_weights_that_run_and_learn)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
