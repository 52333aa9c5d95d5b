// The template plugin's entry point, renamed so that the test plugins can wrap it.
#ifndef POOLRT_TESTS_ABI_TEMPLATE_H
#define POOLRT_TESTS_ABI_TEMPLATE_H

#include <poolrt/plugin.h>

POOLRT_EXPORT const poolrt_plugin *template_entry(uint32_t abi_major, uint32_t abi_minor);

#endif
