#include "python/interpreter.h"

#include "core/definitions.h"
#include "core/image.h"
#include "core/text.h"
#include "python/code.h"

struct interpreter python;

static bool refuse(const char *what) {
    char note[200];
    struct text text = TEXT_IN(note);
    text_add(&text, "only native frames are shown for ");
    text_add(&text, what);
    text_add(&text, "; Python frames need one release build of CPython 3.10 to 3.14");
    add_note(note, 0);
    return false;
}

/* As in sys.hexversion; 0 before 3.10. */
static uint64_t version_of(const struct library *library) {
    const uint64_t *version = library_symbol(library, "Py_Version");
    return version ? *version : library_symbol(library, "PyAIter_Check") ? 0x030a00f0 : 0;
}

static bool is_known(const struct library *library, uint64_t version) {
    enum { RELEASE_CANDIDATE = 0xc0 };
    uint64_t major = version >> 24, minor = version >> 16 & 0xff;
    if (!version) return refuse("Python 3.9 or older");
    if (major != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR) {
        char name[32];
        struct text text = TEXT_IN(name);
        text_add(&text, "Python ");
        text_add_number(&text, major, 10);
        text_add(&text, ".");
        text_add_number(&text, minor, 10);
        return refuse(name);
    }
    if ((version & 0xff) < RELEASE_CANDIDATE) return refuse("an alpha or beta of Python");
    if (library_symbol(library, "_Py_MergeZeroLocalRefcount")) return refuse("free-threaded Python");
    if (library_symbol(library, "_Py_NegativeRefcount")) return refuse("a debug build of Python");
    return true;
}

static bool is_named_python(const struct module *module) {
    static char path[PATH_MAX];
    const char *name = path + image_path(module, path);
    while (name > path && name[-1] != '/') name--;
    const char *rest = text_after(name, "libpython", strlen("libpython"));
    if (!rest) rest = text_after(name, "python", strlen("python"));
    return rest && (!*rest || (*rest >= '0' && *rest <= '9'));
}

/* An executable that names the type has its own copy, which the library then uses too. */
static char *code_type_for(const struct library *library) {
    const struct link_map *first = modules_first_loaded();
    struct library program = {first->l_addr, first->l_ld, ""};
    char *copy = library_symbol(&program, "PyEval_EvalFrameEx") ? NULL : library_symbol(&program, "PyCode_Type");
    return copy ? copy : library_symbol(library, "PyCode_Type");
}

bool interpreter_attach(const struct library *library) {
    static struct library attached;
    void *code = library_symbol(library, "PyEval_EvalFrameEx");
    if (!code) return library_symbol(library, "pypy_main_startup") && refuse("PyPy");
    uint64_t version = version_of(library);
    if (!is_known(library, version)) return false;
    bool is_same_place = library->dynamic == attached.dynamic;
    if (attached.dynamic && !is_same_place && library_is_loaded(&attached)) return refuse("a second Python");

    unsigned minor = version >> 16 & 0xff;
    const struct module *module = module_at((uintptr_t)code, &(bool){false});
    char *code_type = code_type_for(library);
    struct interpreter found = {
        .is_before_3_11 = minor < 11,
        .layout = layout_of(minor),
        .code_type = (uintptr_t)code_type,
        .thread_state = library_symbol(library, "PyGILState_GetThisThreadState"),
        .is_finalizing = library_symbol(library, minor < 13 ? "_Py_IsFinalizing" : "Py_IsFinalizing"),
    };
    if (!module || !code_type || !found.thread_state || !found.is_finalizing ||
        *(uint64_t *)(code_type + TYPE_BASIC_SIZE) != found.layout.code.size)
        return refuse("this build of Python");
    if (!code_watch((void **)(code_type + TYPE_DEALLOC))) return false;
    found.is_whole_module = is_named_python(module);
    python = found;
    STORE(python.module, module->number);
    attached = *library;
    return true;
}
