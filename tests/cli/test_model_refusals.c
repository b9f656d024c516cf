/* `trefoil cost` refuses a model whenever a run would, in the same words: a place and a remedy. */
#include <string.h>

#include "cli/samples.h"
#include "onnx/sketch.h"

#define X "input x f32 1,2; "
#define PRODUCT(values) X "init w f32 2,2 = " values "; y = MatMul x w"
#define INFER "model.onnx --input x.npy --output y.npy "

static const struct refusal {
    const char *model, *options, *place, *remedy;
} REFUSALS[] = {
    {PRODUCT("1 nan 3 4"), "", "node_y: 'w': the value at [0,1] is NaN", "repair"},
    {PRODUCT("1 2 -inf 4"), "", "node_y: 'w': the value at [1,0] is infinite", "repair"},
    {PRODUCT("1 2 3 1e8"), "", "node_y: 'w': the value at [1,1] is too large", "scale it down"},
    {PRODUCT("1 2 3 5000"), "--precision 24", "node_y: 'w'", "lower --precision"},
    {PRODUCT("1 2 3 1e30"), "--public w", "node_y: matmul: element 3", "scale it down"},
    {X "init v f32 2 = 4 -4; r = Sqrt v; y = Mul x r", "", "node_r: 'v' after sqrt", "repair"},
    {X "init w f32 2,40000 = 3e-6; y = MatMul x w", "", "node_y: 'w'", "scale them up"},
    {X "init q i8 2 = 100; init s f32 - = 1e6; w = DequantizeLinear q s; y = Mul x w", "",
     "node_w: 'q' after mul", "scale it down"},
    {X "init w f32 3,2 = 1; y = MatMul x w", "", "node_y: matmul", "shapes that the model was"},
    {X "s = Cast x to=7; y = Reshape x s", "", "Reshape 'node_y'", "x=FILE@public"},
    {X "i = Cast x to=7; y = ScatterElements x i x axis=1", "", "ScatterElements 'node_y'",
     "make it a constant"},
    {X "y = Pow x x", "", "Pow 'node_y'", "write exp(y * log(x))"},
    {X "y = Add x", "", "Add 'node_y'", "onnx.checker"},
    {X "init w c64 2 = 0; y = Add x w", "", "tensor 'w'", "use float32"},
    {X "y = ms:FusedMatMul x x", "", "FusedMatMul 'node_y'", "before onnxruntime optimized it"},
    {X "y = ms:MatMulNBits x x", "", "MatMulNBits 'node_y'", "use the unquantized file"},
    {X "y = Det x", "", "Det 'node_y'", "cut the model before this node"}};

/* Its errors from `place` on, which leaves out the number of the party that speaks. */
static const char *refusal_of(const char *command, const char *place) {
    return strstr(ends(start("trefoil %s", command), 2, place)->err, place);
}

static void cost_refuses_what_a_run_refuses(void **state) {
    (void)state;
    put_npy("x.npy", "1,2", (double[]){1, -1});
    for (const struct refusal *r = REFUSALS; r < REFUSALS + sizeof REFUSALS / sizeof *r; r++) {
        sketch(text_of("%s; output y", r->model));
        const char *said = refusal_of(text_of("cost " INFER "%s", r->options), r->place);
        assert_contains(said, r->remedy);
        assert_string_equal(
            said, refusal_of(text_of("infer " INFER "--mode sim %s", r->options), r->place));
    }
}

#define NOT_A_NUMBER "'w': the value at [0,1] is NaN"
#define TRAIN "train model.onnx --input x.npy --labels x.npy --loss mse --lr 0.1 --save out/m.onnx "

static void so_does_the_cost_of_training(void **state) {
    (void)state;
    put_npy("x.npy", "1,2", (double[]){1, -1});
    sketch(X "init w f32 2,2 = 1 nan 3 4; init b f32 2 = 0; p = MatMul x w; y = Add p b; output y");
    const char *options[] = {"", "--freeze w"};
    for (size_t i = 0; i < 2; i++)
        assert_string_equal(refusal_of(text_of("cost " TRAIN "%s", options[i]), NOT_A_NUMBER),
                            refusal_of(text_of(TRAIN "--mode sim %s", options[i]), NOT_A_NUMBER));
}

static void it_checks_the_weights_that_are_at_hand(void **state) {
    (void)state;
    sketch(PRODUCT("1 nan 3 4") "; output y");
    fails(2, NOT_A_NUMBER, "trefoil cost model.onnx@2");
    succeeds("trefoil strip model.onnx stripped.onnx");
    succeeds("trefoil cost stripped.onnx");
    fails(2, NOT_A_NUMBER, "trefoil cost stripped.onnx --weights w=model.onnx@1");
    succeeds("trefoil cost stripped.onnx --weights w=elsewhere.onnx@1");

    sketch(X "external w f32 2,2 = location=w.bin; y = MatMul x w; output y");
    succeeds("trefoil cost model.onnx");
    write_bytes("w.bin", (float[]){1, __builtin_nanf(""), 3, 4}, 16);
    fails(2, NOT_A_NUMBER, "trefoil cost model.onnx");
    write_bytes("w.bin", (float[]){1}, 4);
    fails(2, "too short", "trefoil cost model.onnx");
}

static void sharing_gives_a_remedy_too(void **state) {
    (void)state;
    sketch(PRODUCT("1 -3.4e38 3 4") "; output y");
    succeeds("trefoil keygen --local keys");
    fails(2, "'w' at [0,1] is larger than the limit of 2^24; scale it down",
          "trefoil share model.onnx out/m.shares --cluster keys/cluster.ini");
}

int main(void) {
    const struct CMUnitTest tests[] = {command_test(cost_refuses_what_a_run_refuses),
                                       command_test(so_does_the_cost_of_training),
                                       command_test(it_checks_the_weights_that_are_at_hand),
                                       command_test(sharing_gives_a_remedy_too)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
