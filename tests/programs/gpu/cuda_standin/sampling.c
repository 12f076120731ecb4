/* libcupti: the PC Sampling API. A kernel's last record is decoded only after a while, or when sampling ends. */
#include "standin.h"

enum { DECODING_NS = 100000000 };

#define STALL(name) "smsp__pcsamp_warps_issue_stalled_" name, "smsp__pcsamp_warps_issue_stalled_" name "_not_issued"

/* The first is the sum of the reasons, and each `_not_issued` is a part of the one before it. */
static const char *const reasons[] = {
    "smsp__pcsamp_sample_count",
    "smsp__pcsamp_samples_data_dropped",
    STALL("barrier"),
    STALL("branch_resolving"),
    STALL("dispatch_stall"),
    STALL("drain"),
    STALL("imc_miss"),
    STALL("lg_throttle"),
    STALL("long_scoreboard"),
    STALL("math_pipe_throttle"),
    STALL("membar"),
    STALL("mio_throttle"),
    STALL("misc"),
    STALL("no_instructions"),
    STALL("not_selected"),
    STALL("selected"),
    STALL("short_scoreboard"),
    STALL("sleeping"),
    STALL("tex_throttle"),
    STALL("wait"),
    STALL("warpgroup_arrive"),
};

struct record {
    CUpti_PCSamplingPCData data;
    uint32_t reason, count;
    uint64_t decoded_ns;
    struct record *next;
};

struct sampler {
    bool is_serial, is_unwanted[COUNT(reasons)];
    CUpti_PCSamplingData *held;
    struct record *records, **last;
    uint64_t dropped;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext sampled[DEVICES];

/* Indices differ between GPUs. */
static uint32_t index_of(CUcontext context, size_t reason) { return 500 - 3 * reason + context->device; }

static void show_waiting(struct sampler *sampler, uint64_t now_ns) {
    size_t count = 0, room = sampler->held->collectNumPcs;
    for (struct record *record = sampler->records; record; record = record->next) count += record->decoded_ns <= now_ns;
    sampler->held->totalNumPcs = count < room ? count : room;
    sampler->held->remainingNumPcs = count - sampler->held->totalNumPcs;
}

static void move(CUcontext context, CUpti_PCSamplingData *to, uint64_t now_ns) {
    struct sampler *sampler = context->sampler;
    to->totalNumPcs = to->remainingNumPcs = 0;
    to->droppedSamples = __atomic_exchange_n(&sampler->dropped, 0, __ATOMIC_RELAXED);
    struct record **link = &sampler->records;
    for (struct record *record; (record = *link);) {
        if (record->decoded_ns > now_ns || to->totalNumPcs == to->collectNumPcs) {
            to->remainingNumPcs += record->decoded_ns <= now_ns;
            link = &record->next;
            continue;
        }
        CUpti_PCSamplingPCData *slot = &to->pPcData[to->totalNumPcs++];
        if (slot->size != sizeof *slot) standin_log("refused: a record of the wrong size");
        record->data.stallReason = slot->stallReason;
        *slot = record->data;
        const uint32_t counts[][2] = {
            {0, record->count}, {record->reason, record->count}, {record->reason + 1, record->count / 2}};
        for (size_t i = 0; i < COUNT(counts); i++)
            if (i == 0 || !sampler->is_unwanted[counts[i][0]])
                slot->stallReason[slot->stallReasonCount++] =
                    (CUpti_PCSamplingStallReason){index_of(context, counts[i][0]), counts[i][1]};
        *link = record->next;
        free(record);
    }
    sampler->last = link;
}

static uint32_t reason_named(const char *name) {
    for (uint32_t i = 2; i < COUNT(reasons); i += 2)
        if (strcmp(reasons[i] + strlen("smsp__pcsamp_warps_issue_stalled_"), name) == 0) return i;
    abort();
}

void sampling_submit(CUcontext context, const struct work *work) {
    struct sampler *sampler = context->sampler;
    if (!sampler->held) return standin_log("refused: a kernel was sampled without a buffer");
    FILE *plan = SETTING("SAMPLES") ? fopen(SETTING("SAMPLES"), "re") : NULL;
    if (!plan) return;
    CUpti_GetCubinCrcParams crc = {CUpti_GetCubinCrcParamsSize, work->module->bytes, work->module->cubin, 0};
    cuptiGetCubinCrc(&crc);
    pthread_mutex_lock(&lock);
    char kernel[256], function[256], reason[64];
    struct record *record = NULL;
    for (uint32_t offset, count;
         fscanf(plan, "%255s %255s %u %63s %u", kernel, function, &offset, reason, &count) == 5;) {
        if (strcmp(kernel, work->name) != 0) continue;
        record = *sampler->last = malloc(sizeof *record);
        *record = (struct record){.reason = reason_named(reason), .count = count};
        record->data =
            (CUpti_PCSamplingPCData){sizeof record->data, crc.cubinCrc, offset, .functionName = strdup(function),
                                     .correlationId = sampler->is_serial ? work->id : 0};
        sampler->last = &record->next;
    }
    if (record) record->decoded_ns = standin_now_ns() + DECODING_NS, sampler->dropped += NUMBER("LOST_SAMPLES", 0);
    show_waiting(sampler, standin_now_ns());
    pthread_mutex_unlock(&lock);
    fclose(plan);
}

#define ADMIT_REQUEST(type)                                                                                            \
    ADMIT();                                                                                                           \
    REFUSE_IF(request->size != CUpti_PCSampling##type##ParamsSize || request->pPriv, INVALID_PARAMETER);               \
    REFUSE_IF(!request->ctx || request->ctx->is_dead, INVALID_PARAMETER)

CUptiResult cuptiPCSamplingEnable(CUpti_PCSamplingEnableParams *request) {
    ADMIT_REQUEST(Enable);
    REFUSE_IF(NUMBER("VERSION", CUPTI_API_VERSION) < 22, INVALID_PARAMETER);
    REFUSE_IF(sampled[request->ctx->device], INVALID_OPERATION);
    REFUSE_IF(activity_is_enabled(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), NOT_COMPATIBLE);
    struct sampler *sampler = request->ctx->sampler = calloc(1, sizeof *sampler);
    sampler->last = &sampler->records;
    sampled[request->ctx->device] = request->ctx;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetNumStallReasons(CUpti_PCSamplingGetNumStallReasonsParams *request) {
    ADMIT_REQUEST(GetNumStallReasons);
    REFUSE_IF(!request->ctx->sampler, INVALID_OPERATION);
    *request->numStallReasons = COUNT(reasons);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetStallReasons(CUpti_PCSamplingGetStallReasonsParams *request) {
    ADMIT_REQUEST(GetStallReasons);
    REFUSE_IF(!request->ctx->sampler || request->numStallReasons != COUNT(reasons), INVALID_PARAMETER);
    for (size_t i = 0; i < COUNT(reasons); i++) {
        request->stallReasonIndex[i] = index_of(request->ctx, i);
        strncpy(request->stallReasons[i], reasons[i], CUPTI_STALL_REASON_STRING_SIZE);
    }
    return CUPTI_SUCCESS;
}

static CUptiResult set(CUcontext context, const CUpti_PCSamplingConfigurationInfo *attribute) {
    struct sampler *sampler = context->sampler;
    const __typeof__(attribute->attributeData) *data = &attribute->attributeData;
    if (attribute->attributeType == NUMBER("BAD_ATTRIBUTE", 0)) return CUPTI_ERROR_INVALID_OPERATION;
    switch (attribute->attributeType) {
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_PERIOD:
        REFUSE_IF(data->samplingPeriodData.samplingPeriod - 5 > 31 - 5, INVALID_OPERATION);
        standin_log("period: %u", data->samplingPeriodData.samplingPeriod);
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_STALL_REASON:
        for (size_t i = 0; i < COUNT(reasons); i++) {
            sampler->is_unwanted[i] = true;
            for (size_t j = 0; j < data->stallReasonData.stallReasonCount; j++)
                if (data->stallReasonData.pStallReasonIndex[j] == index_of(context, i)) sampler->is_unwanted[i] = false;
        }
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_COLLECTION_MODE:
        sampler->is_serial =
            data->collectionModeData.collectionMode == CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED;
        return CUPTI_SUCCESS;
    case CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_SAMPLING_DATA_BUFFER:
        sampler->held = data->samplingDataBufferData.samplingDataBuffer;
        REFUSE_IF(sampler->held->size != sizeof *sampler->held || !sampler->held->collectNumPcs, INVALID_OPERATION);
        return CUPTI_SUCCESS;
    default: return standin_log("refused: attribute %d", attribute->attributeType), CUPTI_ERROR_INVALID_PARAMETER;
    }
}

CUptiResult cuptiPCSamplingSetConfigurationAttribute(CUpti_PCSamplingConfigurationInfoParams *request) {
    ADMIT_REQUEST(ConfigurationInfo);
    REFUSE_IF(!request->ctx->sampler, INVALID_OPERATION);
    CUpti_PCSamplingConfigurationInfo *attributes = request->pPCSamplingConfigurationInfo;
    for (size_t i = 0; i < request->numAttributes; i++)
        attributes[i].attributeStatus = set(request->ctx, &attributes[i]);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingGetData(CUpti_PCSamplingGetDataParams *request) {
    ADMIT_REQUEST(GetData);
    struct sampler *sampler = request->ctx->sampler;
    CUpti_PCSamplingData *to = request->pcSamplingData;
    REFUSE_IF(!sampler || !sampler->held, INVALID_OPERATION);
    REFUSE_IF(to->size != sizeof *to || !to->collectNumPcs, INVALID_PARAMETER);
    pthread_mutex_lock(&lock);
    uint64_t now_ns = standin_now_ns();
    move(request->ctx, to, now_ns);
    if (to != sampler->held) show_waiting(sampler, now_ns);
    if (to->totalNumPcs && !sampler->records) standin_log("samples: all fetched");
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPCSamplingDisable(CUpti_PCSamplingDisableParams *request) {
    ADMIT_REQUEST(Disable);
    struct sampler *sampler = request->ctx->sampler;
    REFUSE_IF(!sampler, INVALID_OPERATION);
    pthread_mutex_lock(&lock);
    if (sampler->held) move(request->ctx, sampler->held, UINT64_MAX);
    request->ctx->sampler = sampled[request->ctx->device] = NULL;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}
