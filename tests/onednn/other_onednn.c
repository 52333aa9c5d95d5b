// Preloaded, this looks like an application's own oneDNN of another version.
#include <oneapi/dnnl/dnnl.h>

const dnnl_version_t *dnnl_version(void)
{
    static const dnnl_version_t version = {.major = 99, .minor = 1};
    return &version;
}
