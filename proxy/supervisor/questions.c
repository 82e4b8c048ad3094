#include "supervisor/questions.h"

#include <sys/random.h>
#include <time.h>

#include "base/print.h"
#include "ipc/monitor_call.h"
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
    LIST_ENTRY(question) link;
};

static void question_end(struct question *question)
{
    poll_loop_remove(&question->all->supervisor->loop, &question->asker);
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

void questions_add(struct questions *questions, struct slice call, bool is_held, int asker)
{
    struct supervisor *supervisor = questions->supervisor;
    struct slice host;
    struct timespec now;

    if (questions->count == QUESTIONS_MAX) {
        monitor_call_answer(asker, false,
                            S(TEXT_OF(QUESTIONS_MAX) " requests are waiting for an answer already, "
                                                     "which is the limit"));
        fd_close(&asker);
        return;
    }

    struct question *question = NEW(struct question);

    clock_gettime(CLOCK_REALTIME, &now);
    slice_split(&call, '\n', &host);
    *question = (struct question){
        .is_held = is_held,
        .host = slice_dup(host),
        .all = questions,
        .id = next_id(questions),
        .asked_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec,
        .asker = {asker, POLLIN, on_withdrawn, question},
    };
    buf_add(&question->json, call);
    if (is_news(questions, question))
        tell(questions, question);
    LIST_INSERT_HEAD(&questions->waiting, question, link);
    questions->count++;
    poll_loop_add(&supervisor->loop, &question->asker);
    control_server_open(&supervisor->control, supervisor);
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

static struct question *find(const struct questions *questions, uint64_t id)
{
    struct question *question;

    LIST_FOREACH (question, &questions->waiting, link)
        if (question->id == id)
            break;
    return question;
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
