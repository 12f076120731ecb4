/* Finds libcupti: the one that is loaded already, or else the first of pyrun's candidates that works. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/loaded.h"
#include "gpu/nvidia/nvidia.h"

enum { CUDA_12_API_VERSION = 18 }; /* what CUDA 12.0 answers, though later headers list it as 19 */

struct cupti cupti;
static pid_t owner;

void library_complain(const char *consequence, CUptiResult result) {
    const char *cause = "an unknown error";
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        cause = "another profiler holds CUPTI; turn it off";
    else if (result == CUPTI_ERROR_INSUFFICIENT_PRIVILEGES)
        cause = "this user has no permission; ask for NVreg_RestrictProfilingToAdminUsers=0";
    else if (result == CUPTI_ERROR_NOT_INITIALIZED)
        cause = "libcupti does not fit the driver; name another with --cupti";
    else
        cupti.GetResultString(result, &cause);
    char text[512];
    snprintf(text, sizeof text, "%s, since %s%s [CUPTI error %d]", consequence,
             strncmp(cause, "CUPTI_", 6) == 0 ? "CUPTI answered " : "", cause, (int)result);
    core->complain(text);
}

bool library_is_usable(void) { return LOAD(owner) == getpid(); }

void library_give_up(CUptiResult cause) {
    STORE(owner, 0);
    library_complain("GPU work is missing from here on", cause);
}

/* 0 without a driver, and then some versions of CUPTI crash at the first call. */
static int driver_major(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    __typeof__(cuDriverGetVersion) *get_version = driver ? dlsym(driver, "cuDriverGetVersion") : NULL;
    int version = 0;
    return get_version && get_version(&version) == CUDA_SUCCESS ? version / 1000 : 0;
}

/* Loading a library can't be undone, so one that is named for a newer CUDA than the driver's is left alone. */
static bool is_too_new(const char *path, int driver) {
    const char *suffix = strstr(path, "libcupti.so.");
    long major = suffix ? strtol(suffix + strlen("libcupti.so."), NULL, 10) : 0;
    return major > driver && major < 1000; /* some are named by the year */
}

static bool load(const char *path) {
    void *library = dlopen(path, RTLD_LAZY);
    if (!library) return false;
    struct cupti found = {0};
    bool is_whole = true;
#define LOOK_UP(name) is_whole &= (found.name = dlsym(library, "cupti" #name)) != NULL;
    NEEDED_CUPTI_FUNCTIONS(LOOK_UP)
    uint32_t version = 0;
    if (!is_whole || found.GetVersion(&version) != CUPTI_SUCCESS || version < CUDA_12_API_VERSION) return false;
    cupti = found;
    return true;
}

/* A libcupti that does not fit the driver answers 15 in CUDA 12, but may answer 999 in CUDA 13. */
static bool may_another_work(CUptiResult result) {
    return result != CUPTI_SUCCESS && result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED &&
           result != CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
}

bool library_subscribe(CUpti_CallbackFunc callback) {
    int driver = driver_major();
    if (!driver) {
        core->complain("no GPU work is measured, since NVIDIA's driver does not answer");
        return false;
    }
    /* Two copies of CUPTI in one process would fight over the driver. */
    char path[PATH_MAX];
    bool is_loaded = find_loaded_library("libcupti", path) && load(path);
    CUptiResult result = is_loaded ? cupti.Subscribe(&cupti.subscriber, callback, NULL) : CUPTI_ERROR_NOT_INITIALIZED;
    const char *rest = is_loaded ? NULL : getenv("HPCSCOPE_CUPTI_PATHS");
    while (rest && *rest && may_another_work(result)) {
        int length = (int)strcspn(rest, ":");
        snprintf(path, sizeof path, "%.*s", length, rest);
        rest += length + (rest[length] == ':');
        if (!is_too_new(path, driver) && load(path)) result = cupti.Subscribe(&cupti.subscriber, callback, NULL);
    }
    dlerror();
    if (result == CUPTI_SUCCESS) {
        owner = getpid();
        return true;
    }
    if (cupti.Subscribe) {
        library_complain("no GPU work is measured", result);
    } else {
        char text[256];
        snprintf(text, sizeof text,
                 "no GPU work is measured, since there is no libcupti for this driver (CUDA %d); name one with "
                 "--cupti, or `pip install nvidia-cuda-cupti%s`",
                 driver, driver < 13 ? "-cu12" : "");
        core->complain(text);
    }
    return false;
}
