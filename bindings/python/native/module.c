// poolrt._native. The package's Python modules give it its public face.
#include "bindings/python/native/arrays.h"
#include "bindings/python/native/functions.h"
#include "bindings/python/native/models.h"
#include "bindings/python/native/runtimes.h"
#include "bindings/python/native/signatures.h"

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "poolrt._native",
                                     .m_doc = "poolrt's C library.", .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && !(arrays_init() && signatures_init() && errors_init(module) &&
                    runtimes_init(module) && models_init(module) && functions_init(module) &&
                    PyModule_AddStringConstant(module, "version", poolrt_version()) == 0))
        Py_CLEAR(module);
    return module;
}
