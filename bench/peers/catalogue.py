"""The cases by name, and how each is run."""

# Cases of `trefoil bench`, and pretrained models under `trefoil infer`. Every system runs these.
BUILT_IN = [
    *("matmul", "products", "relu", "softmax", "lookup", "lookup-index"),
    *("mlp", "mlp-sgd", "lenet"),
]
MODELS = ["resnet18", "bert-base"]
# Generation, which this commit of Trefoil and SPU run, and the two rows that it has in the results.
GPT2, GPT2_ROWS = "gpt2", ["gpt2-first-token", "gpt2-next-token"]
# Each with the case that it varies. Only this commit of Trefoil runs these.
CALIBRATED = {f"{model}-calibrated": model for model in MODELS}
TENFOLD = {f"{case}-tenfold": case for case in ("mlp", "lenet")}
# No peer runs the rest. The demo's model under `trefoil infer`, by its number of batches:
BATCHES = {"one-batch": 1, "twenty-batches": 20}
BATCH_ROWS = 25
# The same under `trefoil train`:
TRAINING = "training"
TRAINING_ROWS = 100
# The lookup of bert-base's words, as a model of its own:
EMBEDDING = "bert-embedding"

PASSES = [*BUILT_IN, *(c for pair in CALIBRATED.items() for c in pair[::-1])]
WITHOUT_PEERS = [EMBEDDING, *BATCHES, TRAINING, *TENFOLD]
CASES = [*PASSES, GPT2, *WITHOUT_PEERS]
COMPARED = [*PASSES, *GPT2_ROWS]
ROWS = [*COMPARED, *WITHOUT_PEERS]
# These answer questions about one host. Behind a link they run only if they are named.
FOR_ONE_HOST = [EMBEDDING, *TENFOLD]
