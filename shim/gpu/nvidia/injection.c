/* The back end's start, and the life of contexts and modules. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/own_work.h"
#include "gpu/nvidia/nvidia.h"

const struct gpu_core *core;
static bool samples_instructions;

struct cubin_name cubin_name(uint64_t crc) {
    struct cubin_name name;
    snprintf(name.text, sizeof name.text, "%016" PRIx64 ".cubin", crc);
    return name;
}

/* The pointer expires with the callback. Samples name a cubin by CUPTI's own checksum. */
static void dump(const CUpti_ModuleResourceData *module) {
    if (!module || !module->pCubin) return;
    CUpti_GetCubinCrcParams crc = {CUpti_GetCubinCrcParamsSize, module->cubinSize, module->pCubin, 0};
    if (cupti.GetCubinCrc(&crc) == CUPTI_SUCCESS)
        core->dump(cubin_name(crc.cubinCrc).text, module->pCubin, module->cubinSize);
}

static void resource_callback(CUpti_CallbackId id, const CUpti_ResourceData *data) {
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED || id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        activity_enable_migrations();
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED) dump(data->resourceDescriptor);
    if (!samples_instructions) return;
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) samples_start(data->context);
    if (id == CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) samples_stop(data->context);
    /* A later module may get the same addresses. */
    if (id == CUPTI_CBID_RESOURCE_MODULE_LOADED || id == CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING)
        samples_drain(data->context);
}

static void callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {
    (void)unused;
    int program_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        resource_callback(id, data);
    else if (domain == CUPTI_CB_DOMAIN_STATE)
        library_give_up(((const CUpti_StateData *)data)->notification.result);
    else
        api_callback(domain, id, data);
    errno = program_errno;
}

static void enable_callbacks(void) {
    static const CUpti_CallbackId resources[] = {
        CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,         CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_MODULE_LOADED,
        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    };
    for (size_t i = 0; i < COUNT(resources); i++)
        cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[i]);
    /* Early versions of CUDA 12 refuse this one. */
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    api_enable();
}

static void flush_round(bool is_last) {
    activity_flush_round(is_last);
    /* CUPTI decodes samples on a thread of its own, so a kernel's last ones come after its launch has returned. */
    samples_drain_all();
}

static void attach(void) {
    core = hpcscope_gpu_core ? hpcscope_gpu_core(HS_GPU_NVIDIA) : NULL;
    if (!core || !library_subscribe(callback)) return;
    samples_instructions = samples_configure();
    if (!activity_enable(samples_instructions)) {
        cupti.Unsubscribe(cupti.subscriber);
        return;
    }
    enable_callbacks();
    core->start(HS_GPU_NVIDIA, flush_round);
    if (samples_instructions) atexit(samples_stop_all);
}

EXPORT int InitializeInjection(void);

int InitializeInjection(void) {
    static bool has_run;
    int program_errno = errno;
    bool was_own = set_own_work(true);
    if (!__atomic_exchange_n(&has_run, true, __ATOMIC_ACQ_REL)) attach();
    set_own_work(was_own);
    errno = program_errno;
    return 1;
}
