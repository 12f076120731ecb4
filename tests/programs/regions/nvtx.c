/* Every form of NVTX's ranges. Prints what the calls return. */
#include "work.h"

#include <nvToolsExt.h>
#include <pthread.h>

static FRAME void work(void) { burn(0.05); }
static FRAME void after(void) { burn(0.05); }

static nvtxEventAttributes_t event(nvtxMessageType_t type, nvtxMessageValue_t message) {
    return (nvtxEventAttributes_t){
        .version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE, .messageType = type, .message = message};
}

static void *end_range(void *id) {
    nvtxRangeEnd(*(nvtxRangeId_t *)id);
    return NULL;
}

int main(void) {
    nvtxEventAttributes_t narrow = event(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "ex"});
    nvtxEventAttributes_t wide = event(NVTX_MESSAGE_TYPE_UNICODE, (nvtxMessageValue_t){.unicode = L"wide ex"});
    nvtxMarkA("ignored");
    printf("%d ", nvtxRangePushA("narrow"));
    printf("%d ", nvtxRangePushW(L"w\u00e9\u20ac\U0001f600"));
    printf("%d ", nvtxRangePushEx(&narrow));
    work();
    for (int i = 0; i < 4; i++) printf("%d ", nvtxRangePop());

    nvtxDomainHandle_t domain = nvtxDomainCreateA("lib"), same = nvtxDomainCreateW(L"lib");
    nvtxEventAttributes_t registered = event(
        NVTX_MESSAGE_TYPE_REGISTERED, (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringA(domain, "kept")});
    nvtxDomainRangePushEx(domain, &registered);
    printf("%d\n", nvtxRangePushEx(&wide));
    nvtxDomainRangePop(same);
    nvtxRangePop();
    nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &narrow));
    nvtxDomainDestroy(domain);

    nvtxRangeEnd(nvtxRangeStartW(L"started"));
    nvtxRangeEnd(nvtxRangeStartEx(&narrow));
    nvtxRangeId_t id = nvtxRangeStartA("handed over");
    work();
    pthread_t thread;
    pthread_create(&thread, NULL, end_range, &id);
    pthread_join(thread, NULL);
    after();
    return 0;
}
