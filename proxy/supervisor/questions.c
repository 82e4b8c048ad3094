#include "supervisor/questions.h"

#include <limits.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#include "base/print.h"
#include "ipc/monitor_call.h"
#include "supervisor/ask_url.h"
#include "supervisor/state.h"

enum {
    FIRST_ID_MIN = 100000,
    FIRST_IDS = 800000,
};

struct question {
    struct questions *all;
    uint64_t id, asked_ns;
    bool is_held;
    char *host;
    struct buf json;
    struct watcher asker;
    pid_t poster; /* the child that has posted it; or 0 */
    LIST_ENTRY(question) link;
};

/* A child is forked only between the disk thread's jobs. By then its question may be gone. */
struct posting {
    struct disk_job job;
    struct questions *all;
    uint64_t id;
};

static void question_end(struct question *question)
{
    struct supervisor *supervisor = question->all->supervisor;

    if (question->poster) {
        kill(question->poster, SIGKILL);
        VEC_PUSH(supervisor->killed, question->poster);
        supervisor_reap(supervisor); /* it may have ended already, and no signal will follow */
    }
    poll_loop_remove(&supervisor->loop, &question->asker);
    fd_close(&question->asker.fd);
    free(question->host);
    buf_free(&question->json);
    LIST_REMOVE(question, link);
    question->all->count--;
    free(question);
}

static bool on_withdrawn(void *question, UNUSED struct error *error)
{
    question_end(question);
    return true;
}

/* A run never uses an id twice, so an answer meant for one question cannot land on the next. Runs
 * start at random, so that ids from two of them hardly ever meet. */
static uint64_t next_id(struct questions *questions)
{
    uint32_t start = 0;

    if (!questions->last_id) {
        (void)!getrandom(&start, sizeof(start), 0);
        questions->last_id = FIRST_ID_MIN + start % FIRST_IDS;
    }
    return ++questions->last_id;
}

/* A gateway's operator hears only that something waits. */
static bool is_news(const struct questions *questions, const struct question *new)
{
    const struct question *other;

    LIST_FOREACH (other, &questions->waiting, link)
        if (other->is_held == new->is_held &&
            (!questions->supervisor->is_live || strcmp(other->host, new->host) == 0))
            return false;
    return true;
}

static void tell(const struct questions *questions, const struct question *question)
{
    AUTO_FREE char *notice =
        mem_format(question->is_held ? "a request to %s is waiting for approval"
                                     : "a request to %s was denied",
                   question->host);

    if (questions->tell)
        questions->tell(questions->owner, notice, question->is_held);
    else
        print_line(PRINT_NOTICE,
                   "a request is waiting for approval; in another terminal, run: keymoat approve");
}

static struct question *find(const struct questions *questions, uint64_t id)
{
    struct question *question;

    LIST_FOREACH (question, &questions->waiting, link)
        if (question->id == id)
            break;
    return question;
}

/* The worker's deadline comes first, so that the record tells a timeout from a failure. */
static _Noreturn void post(const struct question *question)
{
    const struct supervisor *supervisor = question->all->supervisor;
    AUTO_FREE char *id =
        mem_format("%s-%ju", supervisor->log_upkeep.run_id, (uintmax_t)question->id);
    unsigned timeout_ms = MIN(supervisor->setup.ask_timeout_ms, UINT_MAX - CALL_MS) + CALL_MS;

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ask_url_post(question->all->ask_url, supervisor->tenant, id, buf_slice(&question->json),
                 timeout_ms, question->asker.fd);
    _exit(EXIT_SUCCESS);
}

static void await_turn(UNUSED struct disk_job *job)
{
}

static bool start_poster(struct disk_job *job, UNUSED struct error *error)
{
    AUTO_FREE struct posting *posting = CONTAINER_OF(job, struct posting, job);
    struct question *question = find(posting->all, posting->id);

    if (!question)
        return true;

    pid_t child = supervisor_fork(posting->all->supervisor, "keymoat-ask", question->asker.fd);

    if (child == 0)
        post(question);
    if (child > 0)
        question->poster = child;
    else
        monitor_call_answer(question->asker.fd, false, S("keymoat cannot start another process"));
    return true;
}

static void post_soon(const struct question *question)
{
    struct posting *posting = NEW(struct posting);

    *posting = (struct posting){{.work = await_turn, .done = start_poster, .is_exclusive = true},
                                question->all,
                                question->id};
    disk_thread_submit(&question->all->supervisor->disk, &posting->job);
}

static bool has_room(struct questions *questions, struct slice json, struct error *error)
{
    if (questions->count == QUESTIONS_MAX)
        return error_set(error, "%d requests are waiting for an answer already, which is the limit",
                         QUESTIONS_MAX);
    return !questions->ask_url || ask_url_admit(questions->ask_url, json, error);
}

void questions_add(struct questions *questions, struct slice call, bool is_held, int asker)
{
    struct supervisor *supervisor = questions->supervisor;
    struct slice host;
    struct timespec now;
    struct error error;

    slice_split(&call, '\n', &host);
    if (!has_room(questions, call, &error)) {
        monitor_call_answer(asker, false, slice_of(error.text));
        fd_close(&asker);
        return;
    }

    struct question *question = NEW(struct question);

    clock_gettime(CLOCK_REALTIME, &now);
    *question = (struct question){
        .is_held = is_held,
        .host = slice_dup(host),
        .all = questions,
        .id = next_id(questions),
        .asked_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
        .asker = {asker, POLLIN, on_withdrawn, question},
    };
    buf_add(&question->json, call);
    if (!questions->ask_url && is_news(questions, question))
        tell(questions, question);
    LIST_INSERT_HEAD(&questions->waiting, question, link);
    questions->count++;
    poll_loop_add(&supervisor->loop, &question->asker);
    control_server_open(&supervisor->control, supervisor);
    if (questions->ask_url)
        post_soon(question);
}

void questions_withdraw(struct questions *questions, const char *host)
{
    struct question *question;

    LIST_FOREACH (question, &questions->waiting, link)
        if (question->asker.fd < 0 && strcmp(question->host, host) == 0)
            break;
    if (question)
        question_end(question);
}

static bool list(void *owner, struct control_request *request, UNUSED struct error *error)
{
    const struct questions *questions = owner;
    const struct question *question;

    pack_number(&request->reply, questions->count);
    LIST_FOREACH (question, &questions->waiting, link) {
        pack_number(&request->reply, question->id);
        pack_number(&request->reply, question->asked_ns);
        pack_bytes(&request->reply, buf_slice(&question->json));
    }
    return true;
}

static bool answer(void *owner, struct control_request *request, struct error *error)
{
    uint64_t id = unpack_number(&request->in);
    struct slice word = unpack_bytes(&request->in);
    struct question *question = find(owner, id);

    if (!control_request_is_whole(request, error))
        return false;

    bool is_delivered =
        question && (question->asker.fd < 0 || monitor_call_answer(question->asker.fd, true, word));

    if (question)
        question_end(question);
    return is_delivered ||
           error_set(error, "too late: request %ju is no longer waiting", (uintmax_t)id);
}

void questions_open(struct questions *questions, struct supervisor *supervisor)
{
    *questions = (struct questions){.supervisor = supervisor};
    control_server_add(&supervisor->control,
                       (struct control_handler){CONTROL_LIST_QUESTIONS, list, questions});
    control_server_add(&supervisor->control,
                       (struct control_handler){CONTROL_ANSWER, answer, questions});
}

void questions_refuse_all(struct questions *questions, const char *problem)
{
    for (struct question *question = LIST_FIRST(&questions->waiting), *next; question;
         question = next) {
        next = LIST_NEXT(question, link);
        monitor_call_answer(question->asker.fd, false, slice_of(problem));
        question_end(question);
    }
}
