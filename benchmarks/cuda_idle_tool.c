/* A tool that asks CUPTI for the same as the back end, and does nothing with it. Its cost is the stand-ins' own. */
#include <cupti.h>
#include <stdlib.h>

static void ignore(void *argument, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data) {}

static void give(uint8_t **buffer, size_t *bytes, size_t *most_records) {
    *buffer = malloc(*bytes = 1 << 20);
    *most_records = 0;
}

static void take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes, size_t valid_bytes) {
    for (CUpti_Activity *record = NULL; cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS;) {
    }
    free(buffer);
}

int InitializeInjection(void) {
    CUpti_SubscriberHandle self;
    cuptiSubscribe(&self, ignore, NULL);
    cuptiEnableCallback(1, self, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000);
    cuptiEnableCallback(1, self, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel);
    cuptiActivityRegisterCallbacks(give, take);
    return cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS;
}
