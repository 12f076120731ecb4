/* The PC Sampling API. Kernels run one at a time, since only then does a sample name its launch. */
#include <stdlib.h>
#include <string.h>

#include "gpu/nvidia/nvidia.h"

enum {
    CUDA_12_4_API_VERSION = 22, /* the record of an instruction grew then */
    INSTRUCTIONS_IN_A_BUFFER = 4096,
    MOST_REASONS = 256,
    MOST_DEVICES = 64,
    PATIENCE_NS = 2000000000,
};

/* CUPTI can sample only one context of each device. */
struct sampler {
    CUcontext context;    /* NULL if there is none */
    const void *claimant; /* stands for the thread that is calling CUPTI about it */
    size_t reason_count;
    uint32_t reasons[MOST_REASONS]; /* CUPTI's indices, which differ between GPUs */
    enum gpu_stall stalls[MOST_REASONS];
    /* CUPTI fills the first by itself, and moves records to the second on request. */
    CUpti_PCSamplingData held, fetched;
};

static struct sampler samplers[MOST_DEVICES];
static uint32_t period_exponent; /* 0 for CUPTI's choice */
static bool is_configured;

bool samples_configure(void) {
    const char *setting = getenv("HPCSCOPE_GPU_SAMPLING");
    if (!setting) return false;
    uint32_t version = 0;
    if (cupti.GetVersion(&version) != CUPTI_SUCCESS || version < CUDA_12_4_API_VERSION) {
        core->complain("GPU instructions are not sampled, since that needs the libcupti of CUDA 12.4 or later");
        return false;
    }
    period_exponent = (uint32_t)strtoul(setting, NULL, 10);
    return is_configured = true;
}

/* Returns false for what is not a reason, or is part of another. */
static bool classify(const char *name, enum gpu_stall *stall) {
    static const char prefix[] = "smsp__pcsamp_warps_issue_stalled_";
    static const struct {
        const char *name;
        enum gpu_stall stall;
    } known[] = {
        {"selected", STALL_NONE},         {"no_instruction", STALL_IFET}, {"no_instructions", STALL_IFET},
        {"branch_resolving", STALL_IFET}, {"wait", STALL_IDEP},           {"short_scoreboard", STALL_IDEP},
        {"long_scoreboard", STALL_GMEM},  {"tex_throttle", STALL_TMEM},   {"barrier", STALL_SYNC},
        {"membar", STALL_SYNC},           {"imc_miss", STALL_CMEM},       {"math_pipe_throttle", STALL_PIPE},
        {"mio_throttle", STALL_PIPE},     {"lg_throttle", STALL_MTHR},    {"drain", STALL_MTHR},
        {"not_selected", STALL_NSEL},     {"sleeping", STALL_SLP},
    };
    if (strncmp(name, prefix, strlen(prefix)) != 0 || strstr(name, "_not_issued")) return false;
    *stall = STALL_OTHR;
    for (size_t i = 0; i < COUNT(known); i++)
        if (strcmp(name + strlen(prefix), known[i].name) == 0) *stall = known[i].stall;
    return true;
}

static CUptiResult learn_reasons(struct sampler *sampler, CUcontext context, size_t *count) {
    CUpti_PCSamplingGetNumStallReasonsParams how_many = {CUpti_PCSamplingGetNumStallReasonsParamsSize, NULL, context,
                                                         count};
    CUptiResult result = cupti.PCSamplingGetNumStallReasons(&how_many);
    if (result != CUPTI_SUCCESS) return result;
    char *texts = *count <= MOST_REASONS ? calloc(MOST_REASONS, CUPTI_STALL_REASON_STRING_SIZE) : NULL;
    if (!texts) return CUPTI_ERROR_OUT_OF_MEMORY;
    char *names[MOST_REASONS];
    uint32_t indices[MOST_REASONS];
    for (size_t i = 0; i < MOST_REASONS; i++) names[i] = texts + i * CUPTI_STALL_REASON_STRING_SIZE;
    CUpti_PCSamplingGetStallReasonsParams which = {
        CUpti_PCSamplingGetStallReasonsParamsSize, NULL, context, *count, indices, names};
    result = cupti.PCSamplingGetStallReasons(&which);
    sampler->reason_count = 0;
    for (size_t i = 0; i < *count && result == CUPTI_SUCCESS; i++)
        if (classify(names[i], &sampler->stalls[sampler->reason_count]))
            sampler->reasons[sampler->reason_count++] = indices[i];
    free(texts);
    return result;
}

static bool make_buffer(CUpti_PCSamplingData *buffer, size_t reasons) {
    free(buffer->pPcData);
    CUpti_PCSamplingPCData *records =
        calloc(INSTRUCTIONS_IN_A_BUFFER, sizeof *records + reasons * sizeof *records->stallReason);
    *buffer = (CUpti_PCSamplingData){.size = sizeof *buffer, .collectNumPcs = INSTRUCTIONS_IN_A_BUFFER};
    if (!(buffer->pPcData = records)) return false;
    for (size_t i = 0; i < INSTRUCTIONS_IN_A_BUFFER; i++) {
        records[i].size = sizeof *records;
        records[i].stallReason = (CUpti_PCSamplingStallReason *)(records + INSTRUCTIONS_IN_A_BUFFER) + i * reasons;
    }
    return true;
}

static CUptiResult configure(struct sampler *sampler, CUcontext context) {
    size_t all_reasons = 0;
    CUptiResult result = learn_reasons(sampler, context, &all_reasons);
    if (result != CUPTI_SUCCESS) return result;
    if (!make_buffer(&sampler->held, all_reasons) || !make_buffer(&sampler->fetched, all_reasons))
        return CUPTI_ERROR_OUT_OF_MEMORY;
#define ATTRIBUTE(type, ...)                                                                                           \
    {                                                                                                                  \
        .attributeType = CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_##type, .attributeData = { __VA_ARGS__ }            \
    }
    CUpti_PCSamplingConfigurationInfo attributes[] = {
        ATTRIBUTE(STALL_REASON, .stallReasonData = {sampler->reason_count, sampler->reasons}),
        ATTRIBUTE(COLLECTION_MODE, .collectionModeData = {CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED}),
        ATTRIBUTE(SAMPLING_DATA_BUFFER, .samplingDataBufferData = {&sampler->held}),
        ATTRIBUTE(SAMPLING_PERIOD, .samplingPeriodData = {period_exponent}),
    };
    CUpti_PCSamplingConfigurationInfoParams request = {CUpti_PCSamplingConfigurationInfoParamsSize, NULL, context,
                                                       COUNT(attributes) - !period_exponent, attributes};
    result = cupti.PCSamplingSetConfigurationAttribute(&request);
    for (size_t i = 0; i < request.numAttributes && result == CUPTI_SUCCESS; i++)
        result = attributes[i].attributeStatus;
    return result;
}

static void disable(CUcontext context) {
    cupti.PCSamplingDisable(&(CUpti_PCSamplingDisableParams){CUpti_PCSamplingDisableParamsSize, NULL, context});
}

/* The claimant may be waiting for CUPTI, and CUPTI for the callback that we are in; so the wait has an end. */
static bool claim(struct sampler *sampler) {
    static __thread char self;
    for (uint64_t deadline_ns = core->now_ns() + PATIENCE_NS; library_is_usable() && core->now_ns() < deadline_ns;) {
        const void *other = NULL;
        if (__atomic_compare_exchange_n(&sampler->claimant, &other, &self, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return true;
        if (other == &self) break;
        SYS(nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
    }
    return false;
}

static struct sampler *sampler_of(CUcontext context) {
    for (size_t i = 0; is_configured && context && i < MOST_DEVICES; i++)
        if (LOAD(samplers[i].context) == context) return &samplers[i];
    return NULL;
}

static CUptiResult enable(struct sampler *sampler, CUcontext context) {
    CUptiResult result =
        cupti.PCSamplingEnable(&(CUpti_PCSamplingEnableParams){CUpti_PCSamplingEnableParamsSize, NULL, context});
    if (result == CUPTI_SUCCESS && (result = configure(sampler, context)) != CUPTI_SUCCESS) disable(context);
    if (result == CUPTI_SUCCESS) STORE(sampler->context, context);
    return result;
}

void samples_start(CUcontext context) {
    uint32_t device = 0;
    CUptiResult result = cupti.GetDeviceId(context, &device);
    if (result == CUPTI_SUCCESS && (device >= MOST_DEVICES || !claim(&samplers[device])))
        result = CUPTI_ERROR_MAX_LIMIT_REACHED;
    if (result == CUPTI_SUCCESS) {
        struct sampler *sampler = &samplers[device];
        if (LOAD(sampler->context))
            core->complain("GPU instructions are sampled only in the first context of each GPU, as CUPTI requires");
        else
            result = enable(sampler, context);
        STORE(sampler->claimant, NULL);
    }
    if (result != CUPTI_SUCCESS) library_complain("GPU instructions are not sampled", result);
}

/* The names are shared with other records, so they are not freed. */
static void record(const struct sampler *sampler, const CUpti_PCSamplingData *buffer) {
    for (size_t i = 0; i < min_u64(buffer->totalNumPcs, INSTRUCTIONS_IN_A_BUFFER); i++) {
        const CUpti_PCSamplingPCData *instruction = &buffer->pPcData[i];
        uint64_t counts[STALL_KINDS] = {0};
        for (size_t j = 0; j < instruction->stallReasonCount; j++)
            for (size_t known = 0; known < sampler->reason_count; known++)
                if (sampler->reasons[known] == instruction->stallReason[j].pcSamplingStallReasonIndex)
                    counts[sampler->stalls[known]] += instruction->stallReason[j].samples;
        core->record_samples(instruction->correlationId, cubin_name(instruction->cubinCrc).text,
                             instruction->functionName ? instruction->functionName : "", instruction->pcOffset, counts);
    }
    if (buffer->droppedSamples) core->account((struct hs_gpu_account){.lost_samples = buffer->droppedSamples});
}

static void drain(struct sampler *sampler, CUcontext context) {
    CUpti_PCSamplingData *fetched = &sampler->fetched;
    do {
        fetched->totalNumPcs = fetched->remainingNumPcs = fetched->droppedSamples = 0;
        CUptiResult result = cupti.PCSamplingGetData(
            &(CUpti_PCSamplingGetDataParams){CUpti_PCSamplingGetDataParamsSize, NULL, context, fetched});
        if (result == CUPTI_ERROR_OUT_OF_MEMORY)
            core->complain("samples of GPU instructions overflowed the GPU's buffer and were lost; "
                           "give gpu=nvidia,pc@PERIOD a longer period");
        else if (result != CUPTI_SUCCESS)
            library_complain("samples of GPU instructions are missing", result);
        record(sampler, fetched);
    } while (fetched->totalNumPcs &&
             (fetched->remainingNumPcs || sampler->held.totalNumPcs || sampler->held.remainingNumPcs));
}

void samples_drain(CUcontext context) {
    struct sampler *sampler = sampler_of(context);
    if (!sampler || !claim(sampler)) return;
    uint64_t began_ns = core->now_ns();
    if (LOAD(sampler->context) == context) drain(sampler, context);
    STORE(sampler->claimant, NULL);
    core->account((struct hs_gpu_account){.overhead_ns = core->now_ns() - began_ns});
}

void samples_stop(CUcontext context) {
    struct sampler *sampler = sampler_of(context);
    /* Whatever happens below, nobody may ask CUPTI about this context again. */
    if (!sampler || !__atomic_exchange_n(&sampler->context, NULL, __ATOMIC_ACQ_REL) || !claim(sampler)) return;
    drain(sampler, context);
    disable(context);
    if (sampler->held.totalNumPcs) record(sampler, &sampler->held);
    if (sampler->held.remainingNumPcs) core->complain("the last samples of GPU instructions did not fit and were lost");
    STORE(sampler->claimant, NULL);
}

void samples_drain_all(void) {
    for (size_t i = 0; i < MOST_DEVICES; i++) samples_drain(LOAD(samplers[i].context));
}

void samples_stop_all(void) {
    for (size_t i = 0; i < MOST_DEVICES; i++) samples_stop(LOAD(samplers[i].context));
}
