/* What a call did, worked out from its arguments once it has returned. */
#include "core/settings.h"
#include "mpi/recording.h"

static inline void add_bytes(const struct mpi_call *call, uint32_t context, enum hs_bin_kind bin, uint64_t bytes) {
    uint32_t bits = bytes ? 64 - (uint32_t)__builtin_clzll(bytes) : 0;
    if (context && !tree_add_to_bin(&call->thread->tree, context, bin, bits, bytes))
        call->thread->record->dropped_samples++;
}

static void write_message(const struct mpi_call *call, const struct communicator *communicator,
                          const struct transfer *transfer, const struct object *request) {
    struct hs_message record = {
        .call_start_ns = call->start_ns,
        .kind = transfer->kind,
        .communicator = communicator ? communicator->number : 0,
        .partner = transfer->partner < 0 ? 0 : (uint64_t)transfer->partner + 1,
        .tag = transfer->tag < 0 ? 0 : (uint64_t)transfer->tag + 1,
        .bytes = transfer->bytes,
        .request = request && request->context ? request->number : 0, /* its start may not have been measured */
    };
    THREAD_TRACE(call->thread, &call->state->messages, HS_BLOCK_MESSAGES, record);
}

static inline void trace(const struct mpi_call *call, const struct communicator *communicator,
                         const struct transfer *transfer, const struct object *request) {
    if (settings.trace && call->context) write_message(call, communicator, transfer, request);
}

static inline void start(const struct mpi_call *call, const struct communicator *communicator,
                         const struct transfer *transfer, const struct object *request) {
    if (transfer->bin != HS_BIN_KINDS) add_bytes(call, call->context, transfer->bin, transfer->bytes);
    if (transfer->kind == HS_MESSAGE_SEND && transfer->partner >= 0 && call->context)
        tree_add_to_bin(&call->thread->tree, 0, HS_BIN_SENT_TO, (uint32_t)transfer->partner, transfer->bytes);
    trace(call, communicator, transfer, request);
}

static void start_request(const struct mpi_call *call, struct object *request) {
    request->is_active = request->transfer_count;
    request->context = call->context;
    for (uint32_t i = 0; i < request->transfer_count; i++)
        start(call, request->communicator, &request->transfers[i], request);
}

static inline struct object *object_given(const struct mpi_call *call, enum object_kind kind, size_t index) {
    return index < call->handle_count ? object_find(kind, abi_handle_in(call->handles, index), call->objects_added)
                                      : NULL;
}

static inline bool lacks_status(struct arguments given) {
    return has(given, DESTINATION) && has(given, SOURCE_RANK) && mpi.family != MPI_OPEN_MPI;
}

static struct object *add_request(const struct mpi_call *call, struct communicator *communicator) {
    struct object *request = object_add(REQUEST_OBJECT, handle_at(call->given, NEW_REQUEST), communicator);
    if (!request) return NULL;
    request->is_persistent = call->given.function->is_persistent;
    request->lacks_status = lacks_status(call->given);
    request->is_active = false;
    request->transfer_count = 0;
    return request;
}

/* Most requests need no object: without a trace, only a receive has more to tell when it completes. But with threads
 * each has one, so that it is not taken for another thread's that had the same handle an instant before. */
static inline bool is_followed(const struct mpi_call *call, const struct transfer *transfers, uint32_t count) {
    return has(call->given, NEW_REQUEST) &&
           (settings.trace || objects.has_threads || call->given.function->is_persistent ||
            (count && transfers[count - 1].kind == HS_MESSAGE_POST));
}

/* Starts the transfers, or keeps them for MPI_Start. */
static inline void submit(const struct mpi_call *call, struct communicator *communicator,
                          const struct transfer *transfers, uint32_t count) {
    struct object *request = is_followed(call, transfers, count) ? add_request(call, communicator) : NULL;
    for (uint32_t i = 0; i < count; i++) {
        if (request)
            request->transfers[request->transfer_count++] = transfers[i];
        else if (!call->given.function->is_persistent)
            start(call, communicator, &transfers[i], NULL);
    }
    if (request && !request->is_persistent) start_request(call, request);
}

static struct transfer arrival(enum hs_message_kind kind, const struct communicator *communicator,
                               struct mpi_outcome outcome) {
    return (struct transfer){kind, HS_BIN_KINDS, communicator_job_rank(communicator, outcome.source), outcome.tag,
                             outcome.bytes};
}

static inline void receive(const struct mpi_call *call, const struct communicator *communicator, const void *status,
                           const struct object *request) {
    struct mpi_outcome outcome = abi_read_status(status);
    if (outcome.source == mpi.no_process) return;
    struct transfer transfer = arrival(HS_MESSAGE_RECEIVE, communicator, outcome);
    add_bytes(call, call->context, HS_BIN_RECEIVED, outcome.bytes);
    trace(call, communicator, &transfer, request);
}

/* The message's number goes on as the request's, since its probe is where it took its place in the order of receives.
 */
static void receive_probed(const struct mpi_call *call) {
    struct object *message = object_given(call, MESSAGE_OBJECT, 0);
    if (!message) return;
    struct object *request = has(call->given, NEW_REQUEST) ? add_request(call, message->communicator) : NULL;
    if (request) {
        uint64_t unused_number = request->number;
        request->number = message->number;
        message->number = unused_number;
        request->transfers[request->transfer_count++] = (struct transfer){.kind = HS_MESSAGE_POST};
        request->is_active = true;
        request->context = message->context ? call->context : 0;
    } else if (has(call->given, STATUS)) {
        receive(call, message->communicator, call->statuses, message);
    }
    object_remove(message);
}

static void record_transfers(const struct mpi_call *call) {
    struct arguments given = call->given;
    if (has(given, MESSAGE_AT)) return receive_probed(call);
    struct communicator *communicator = communicator_of(COMMUNICATOR_OBJECT, handle_of(given, COMMUNICATOR));
    struct transfer transfers[2];
    uint32_t count = 0;
    if (has(given, DESTINATION) && int_of(given, DESTINATION) != mpi.no_process) {
        int partner = communicator_job_rank(communicator, int_of(given, DESTINATION));
        transfers[count++] = (struct transfer){HS_MESSAGE_SEND, HS_BIN_SENT, partner, int_of(given, SEND_TAG),
                                               size_of_data(given, communicator)};
    }
    if (has(given, SOURCE_RANK) && has(given, NEW_REQUEST) && int_of(given, SOURCE_RANK) != mpi.no_process) {
        int partner = communicator_job_rank(communicator, int_of(given, SOURCE_RANK));
        uint64_t bytes = lacks_status(given) ? size_of_room_in_exchange(given) : 0;
        transfers[count++] =
            (struct transfer){HS_MESSAGE_POST, HS_BIN_KINDS, partner, int_of(given, RECEIVE_TAG), bytes};
    }
    submit(call, communicator, transfers, count);
    if (has(given, STATUS)) receive(call, communicator, call->statuses, NULL);
}

static void record_probe(const struct mpi_call *call) {
    struct mpi_outcome outcome = abi_read_status(call->statuses);
    if (outcome.source == mpi.no_process) return;
    struct communicator *communicator = communicator_of(COMMUNICATOR_OBJECT, handle_of(call->given, COMMUNICATOR));
    bool takes = has(call->given, MESSAGE_AT);
    struct object *message =
        takes ? object_add(MESSAGE_OBJECT, handle_at(call->given, MESSAGE_AT), communicator) : NULL;
    if (message) message->context = call->context;
    struct transfer transfer = arrival(takes ? HS_MESSAGE_POST : HS_MESSAGE_PROBE, communicator, outcome);
    trace(call, communicator, &transfer, message);
}

/* A request that has failed has no status. A receive's bytes go to the call that started it, as a send's do. */
static inline void complete(const struct mpi_call *call, struct object *request, const void *status) {
    if (request->is_active) {
        const struct transfer *last = &request->transfers[request->transfer_count - 1];
        /* Only the status of a message says anything but an error. */
        bool is_read =
            status && !request->lacks_status && (last->kind == HS_MESSAGE_POST || last->kind == HS_MESSAGE_SEND);
        struct mpi_outcome outcome = is_read ? abi_read_status(status) : (struct mpi_outcome){.is_cancelled = !status};
        struct transfer end = {outcome.is_cancelled ? HS_MESSAGE_CANCELLED : HS_MESSAGE_COMPLETE, .partner = -1,
                               .tag = -1};
        if (last->kind == HS_MESSAGE_POST && !outcome.is_cancelled) {
            end = is_read ? arrival(HS_MESSAGE_RECEIVE, request->communicator, outcome) : *last;
            end.kind = HS_MESSAGE_RECEIVE;
            add_bytes(call, request->context, HS_BIN_RECEIVED, end.bytes);
            trace(call, request->communicator, &end, request);
        } else if (request->context) {
            trace(call, NULL, &end, request);
        }
    }
    request->is_active = false;
    if (!request->is_persistent) object_remove(request);
}

static void complete_at(const struct mpi_call *call, size_t index, size_t status_index) {
    struct object *request = object_given(call, REQUEST_OBJECT, index);
    if (!request) return;
    const char *status = call->statuses + status_index * mpi.status_bytes;
    int error = call->result;
    if (error && abi_error_class(error) == mpi.error_in_status) error = abi_read_status(status).error;
    if (!error || abi_error_class(error) != mpi.error_pending)
        complete(call, request, abi_has_delivered(error) ? status : NULL);
}

/* After most errors, only the handles that were cleared show what has ended. */
static void record_failures(const struct mpi_call *call) {
    for (size_t i = 0; i < call->handle_count; i++) {
        bool is_cleared = abi_handle_in(address_of(call->given, REQUESTS), i) != abi_handle_in(call->handles, i);
        struct object *request = is_cleared ? object_given(call, REQUEST_OBJECT, i) : NULL;
        if (request) complete(call, request, NULL);
    }
}

static void record_completions(const struct mpi_call *call) {
    struct arguments given = call->given;
    enum role role = given.function->role;
    bool has_statuses = has(given, STATUS) ? abi_has_delivered(call->result)
                                           : !call->result || abi_error_class(call->result) == mpi.error_in_status;
    if (!has_statuses) return record_failures(call);
    int index = role == COMPLETES ? 0 : *(const int *)address_of(given, INDEX);
    if (role == COMPLETES_ANY && index >= 0) complete_at(call, (size_t)index, 0);
    for (size_t i = 0; role == COMPLETES && i < call->handle_count; i++) complete_at(call, i, i);
    for (int i = 0; role == COMPLETES_SOME && i < index; i++)
        complete_at(call, (size_t)((const int *)address_of(given, INDICES))[i], (size_t)i);
}

static struct communicator *communicator_named(struct arguments given) {
    if (has(given, COMMUNICATOR)) return communicator_of(COMMUNICATOR_OBJECT, handle_of(given, COMMUNICATOR));
    if (has(given, WINDOW)) return communicator_of(WINDOW_OBJECT, handle_of(given, WINDOW));
    return has(given, FILE_HANDLE) ? communicator_of(FILE_OBJECT, handle_of(given, FILE_HANDLE)) : NULL;
}

/* Of a call that makes or frees one. */
static enum object_kind kind_at(struct arguments given, enum parameter *parameter) {
    *parameter = has(given, COMMUNICATOR_AT) ? COMMUNICATOR_AT : has(given, WINDOW_AT) ? WINDOW_AT : FILE_AT;
    return *parameter == COMMUNICATOR_AT ? COMMUNICATOR_OBJECT : *parameter == WINDOW_AT ? WINDOW_OBJECT : FILE_OBJECT;
}

static void record_creation(struct arguments given, uint64_t parent) {
    enum parameter parameter;
    enum object_kind kind = kind_at(given, &parameter);
    if (!has(given, parameter)) return;
    handle made = handle_at(given, parameter);
    if (kind == COMMUNICATOR_OBJECT && made == mpi.null_communicator) return;
    bool is_usable = kind == COMMUNICATOR_OBJECT && !has(given, NEW_REQUEST);
    communicator_add(kind, made, is_usable ? made : handle_of(given, COMMUNICATOR), parent);
}

static void take_part(const struct mpi_call *call, struct communicator *communicator) {
    trace(call, communicator, &(struct transfer){HS_MESSAGE_COLLECTIVE, .partner = -1, .tag = -1}, NULL);
}

static void record_collective(const struct mpi_call *call) {
    struct arguments given = call->given;
    struct communicator *communicator = communicator_named(given);
    int root = has(given, ROOT) ? int_of(given, ROOT) : -1;
    bool has_data = has(given, TYPE) || has(given, TYPES);
    struct transfer transfer = {HS_MESSAGE_COLLECTIVE, has_data ? HS_BIN_COLLECTIVE : HS_BIN_KINDS,
                                root == mpi.root_itself ? store_header->rank
                                                        : communicator_job_rank(communicator, root),
                                -1, size_of_data(given, communicator)};
    submit(call, communicator, &transfer, 1);
    record_creation(given, communicator ? communicator->identity : 0);
}

static void record_one_sided(const struct mpi_call *call) {
    struct communicator *window = communicator_named(call->given);
    int target = int_of(call->given, DESTINATION);
    struct transfer transfer = {HS_MESSAGE_ONE_SIDED, HS_BIN_ONE_SIDED, communicator_job_rank(window, target), -1,
                                size_of_data(call->given, window)};
    submit(call, window, &transfer, target != mpi.no_process);
}

/* A blocking read may meet the end of the file. The status of the other forms comes later, and MPI fills it unevenly.
 */
static void record_file_access(const struct mpi_call *call) {
    struct communicator *file = communicator_named(call->given);
    bool reads = call->given.function->role == READS_FILE;
    enum hs_bin_kind bin = reads ? HS_BIN_FILE_READ : HS_BIN_FILE_WRITTEN;
    uint64_t bytes = size_of_data(call->given, file);
    if (reads && call->statuses) bytes = min_u64(bytes, abi_read_status(call->statuses).bytes);
    submit(call, file, &(struct transfer){HS_MESSAGE_COLLECTIVE, bin, -1, -1, bytes}, file != NULL);
    if (!file) add_bytes(call, call->context, bin, bytes);
}

static void record_start(const struct mpi_call *call) {
    int level = 0;
    bool has_world = call->given.function->role == STARTS_MPI;
    abi_start();
    if (!has_world || (mpi.ask.Query_thread(&level) == MPI_OK && level == mpi.many_threads)) objects.has_threads = true;
    if (!has_world) return;
    communicators_start();
    take_part(call, communicator_of(COMMUNICATOR_OBJECT, mpi.world));
}

static void forget(const struct mpi_call *call) {
    enum parameter parameter;
    enum object_kind kind = call->given.function->role == FREES ? kind_at(call->given, &parameter) : REQUEST_OBJECT;
    struct object *object = object_given(call, kind, 0);
    if (object && kind > COMMUNICATOR_OBJECT) take_part(call, object->communicator);
    if (object) object_remove(object);
}

void record_effects(const struct mpi_call *call) {
    enum role role = call->given.function->role;
    if (role >= COMPLETES && role <= COMPLETES_SOME) return record_completions(call);
    if (role == TRANSFERS && abi_has_delivered(call->result)) return record_transfers(call);
    if (call->result != MPI_OK) return;
    const struct object *world;
    switch (role) {
    case STARTS_MPI:
    case STARTS_SESSION: return record_start(call);
    case ENDS_MPI:
        if ((world = object_find(COMMUNICATOR_OBJECT, mpi.world, UINT64_MAX))) take_part(call, world->communicator);
        return;
    case PROBES: return record_probe(call);
    case STARTS_REQUESTS:
        for (size_t i = 0; i < call->handle_count; i++) {
            struct object *request = object_given(call, REQUEST_OBJECT, i);
            if (request) start_request(call, request);
        }
        return;
    case FREES_REQUEST:
    case FREES: return forget(call);
    case CREATES_IN_GROUP:
        return record_creation(call->given, has(call->given, SEND_TAG) ? (uint32_t)int_of(call->given, SEND_TAG) : 0);
    case COLLECTIVE:
    case COLLECTIVE_TO_PEERS:
    case COLLECTIVE_TO_GROUP:
    case COLLECTIVE_TO_NEIGHBOURS: return record_collective(call);
    case ONE_SIDED: return record_one_sided(call);
    case READS_FILE:
    case WRITES_FILE: return record_file_access(call);
    default: return;
    }
}
