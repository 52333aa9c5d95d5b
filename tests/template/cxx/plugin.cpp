// A third party's plugin in C++: max pooling along any number of axes, from the installed headers.
#include <poolrt/element.h>
#include <poolrt/plugin.h>
#include <poolrt/window.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <string>

struct poolrt_device {
    const poolrt_host *host;
    std::string label;
};

struct poolrt_kernel {
    const poolrt_host *host;
    poolrt_op op;
};

namespace
{

template <typename Action> poolrt_status guarded(poolrt_error *error, Action action) noexcept
{
    try {
        action();
        return POOLRT_OK;
    } catch (const std::bad_alloc &) {
        return poolrt_fail(error, POOLRT_OUT_OF_MEMORY, "out of memory");
    }
}

struct Window {
    poolrt_taps taps[POOLRT_MAX_AXES];
    double best;
    int64_t best_index;
    bool found;
};

struct Run {
    const poolrt_kernel &kernel;
    const poolrt_buffers &buffers;

    // Visits the taps in row-major order, from `axis` inwards.
    void search(Window &window, int64_t axis, int64_t offset, int64_t index, int64_t inner) const
    {
        const poolrt_op &op = kernel.op;
        if (axis == op.axis_count) {
            const double x =
                poolrt_element_load(op.dtype, buffers.input, offset * op.inner + inner);
            if (!window.found || x > window.best || std::isnan(x)) {
                window.best = x;
                window.best_index = index;
                window.found = true;
            }
            return;
        }
        const poolrt_taps &taps = window.taps[axis];
        for (int64_t t = 0; t < taps.count; t++) {
            const int64_t position = taps.first + t * taps.step;
            search(window, axis + 1, offset * op.axes[axis].image + position,
                   index + position * op.axes[axis].index_step, inner);
        }
    }

    void pool(Window &window, int64_t output) const
    {
        const poolrt_op &op = kernel.op;
        const int64_t inner = output % op.inner;
        int64_t rest = output / op.inner;
        window = Window{{}, -HUGE_VAL, -1, false};
        for (int64_t a = op.axis_count - 1; a >= 0; a--) {
            window.taps[a] = poolrt_window_taps(&op, &op.axes[a], rest % op.axes[a].windows);
            rest /= op.axes[a].windows;
        }
        search(window, 0, rest, rest * op.outer_step + inner * op.inner_step, inner);
        poolrt_element_store(op.dtype, buffers.output, output, window.best);
        if (buffers.output_indices != nullptr)
            static_cast<int64_t *>(buffers.output_indices)[output] = window.best_index;
    }

    // Tasks run at once, so each has its own part of the scratch memory.
    void operator()(uint32_t task) const
    {
        const int64_t outputs =
            kernel.op.outer * poolrt_op_window_count(&kernel.op) * kernel.op.inner;
        const int64_t share = (outputs - 1) / kernel.host->threads + 1;
        for (int64_t o = task * share; o < std::min(outputs, (task + 1) * share); o++)
            pool(static_cast<Window *>(buffers.scratch)[task], o);
    }
};

const poolrt_capability capabilities[] = {
    {POOLRT_MAX_POOL, POOLRT_WITH_INDICES, POOLRT_FLOAT_DTYPES},
    {POOLRT_ADAPTIVE_MAX_POOL, POOLRT_WITH_INDICES, POOLRT_FLOAT_DTYPES},
    {},
};
const poolrt_option options[] = {{"cxx_label", "the implementation's name; default: search"}, {}};

poolrt_plugin make_table()
{
    poolrt_plugin table{};
    table.struct_size = sizeof table;
    table.abi_major = POOLRT_ABI_MAJOR;
    table.abi_minor = POOLRT_ABI_MINOR;
    table.name = "cxx";
    table.version = "0.1";
    table.description = "Max pooling in C++";
    table.capabilities = capabilities;
    table.options = options;
    table.open = [](const poolrt_host *host, poolrt_device **out_device, poolrt_error *error) {
        const char *label = host->option(host, "cxx_label");
        return guarded(error, [&] {
            *out_device = new poolrt_device{host, label != nullptr ? label : "search"};
        });
    };
    table.close = [](poolrt_device *device) { delete device; };
    table.supports = [](poolrt_device *device, const poolrt_op *, poolrt_implementation *out,
                        poolrt_error *) -> poolrt_status {
        (void)snprintf(out->name, sizeof out->name, "%s", device->label.c_str());
        return POOLRT_OK;
    };
    table.prepare = [](poolrt_device *device, const poolrt_op *op, poolrt_kernel **out_kernel,
                       size_t *out_scratch_bytes, poolrt_error *error) {
        return guarded(error, [&] {
            *out_kernel = new poolrt_kernel{device->host, {}};
            poolrt_op_copy(&(*out_kernel)->op, op);
            *out_scratch_bytes = device->host->threads * sizeof(Window);
        });
    };
    table.execute = [](const poolrt_kernel *kernel, const poolrt_buffers *buffers,
                       poolrt_error *) -> poolrt_status {
        Run run{*kernel, *buffers};
        kernel->host->parallel(
            kernel->host, kernel->host->threads,
            [](void *argument, uint32_t task) { (*static_cast<Run *>(argument))(task); }, &run);
        return POOLRT_OK;
    };
    table.release = [](poolrt_kernel *kernel) { delete kernel; };
    return table;
}

} // namespace

const poolrt_plugin *poolrt_plugin_entry(uint32_t abi_major, uint32_t /*abi_minor*/)
{
    static const poolrt_plugin table = make_table();
    return abi_major == POOLRT_ABI_MAJOR ? &table : nullptr;
}
