/* Many products near 1e6, on shares: none may be an outlier, and rounding must have no bias. */
#ifndef TESTS_MPC_OPS_PRODUCTS_H
#define TESTS_MPC_OPS_PRODUCTS_H

/* Does that for `batches` times 250,000 products. */
void check_large_products(int batches);

#endif
