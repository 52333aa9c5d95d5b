// A test program ends with UNIT_MAIN(UNIT(first_test), UNIT(second_test), ...).
#ifndef POOLRT_TESTS_UNIT_H
#define POOLRT_TESTS_UNIT_H

#include <CUnit/Basic.h>

static inline int unit_run(const char *name, CU_TestInfo *tests)
{
    CU_SuiteInfo suites[] = {{.pName = name, .pTests = tests}, CU_SUITE_INFO_NULL};
    if (CU_initialize_registry() != CUE_SUCCESS || CU_register_suites(suites) != CUE_SUCCESS)
        return 1;
    CU_basic_set_mode(CU_BRM_VERBOSE);
    const int failed = CU_basic_run_tests() != CUE_SUCCESS || CU_get_number_of_failures() != 0;
    CU_cleanup_registry();
    return failed;
}

#define UNIT(test) ((CU_TestInfo){#test, test})
#define UNIT_MAIN(...)                                                                             \
    int main(void)                                                                                 \
    {                                                                                              \
        return unit_run(__FILE__, (CU_TestInfo[]){__VA_ARGS__, CU_TEST_INFO_NULL});                \
    }

#endif
