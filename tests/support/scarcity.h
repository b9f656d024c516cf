/* Makes one allocation fail, in a program linked with ${TEST_SCARCITY} (tests/CMakeLists.txt). */
#ifndef TESTS_SUPPORT_SCARCITY_H
#define TESTS_SUPPORT_SCARCITY_H

#include <stdbool.h>

/* Lets `spared` allocations by any thread succeed, and fails the next. */
void test_fail_allocation(long spared);

/* Ends that, and says whether the failure happened. */
bool test_allocation_failed(void);

#endif
