-- All that keymoat does in Redis or Valkey. The server runs it atomically, and by its own clock.
--
-- The arguments are the epoch and the count of changes that the caller last heard of, and a request:
-- a verb and its words on one line, and perhaps more lines. The reply is text too. Its first line is
-- EPOCH CHANGES CLOSED USED, and the verb gives the rest.
--
-- An epoch is one life of the store's data. It begins when the store is found empty, or to have
-- fewer changes than a caller has heard of. A caller from an earlier epoch has things to write
-- back, so each of its calls closes the store for a while. Released gateways may share a store with
-- newer ones, so the keys keep their meaning.

local META = 'keymoat:meta'
local ACCOUNT = 'keymoat:budget:' -- and TENANT:KEY. A hash from slots to what was spent in them.
local ACCOUNTS = 'keymoat:budgets:' -- and TENANT. Its accounts, sorted by when they lapse.
local UNTIL = 'keymoat:revoked:until' -- A hash from names to times, as in auth/revocations.h.
local ORDER = 'keymoat:revoked:order' -- The names, sorted by the change that last wrote them.
local REMOVAL = 'keymoat:revoked:removal' -- The names, sorted by when they are to be removed.

local SLOTS = 60 -- BUDGET_SLOTS
local CLOSED_MS = 3500 -- In STORE_CONNECT_MS and STORE_POLL_MS, every replica has tried to connect.
local GRACE_S = 300 -- A lapsed entry stays for replicas that are yet to read it, or whose clock is slow.
local BATCH = 1000

local call = redis.call
local known_epoch, known_changes = tonumber(ARGV[1]), tonumber(ARGV[2])
local clock = call('TIME')
local now_s = tonumber(clock[1])
local now = now_s * 1000 + math.floor(clock[2] / 1000)
local meta = call('HMGET', META, 'epoch', 'changes', 'closed_until', 'used')
local epoch, changes = tonumber(meta[1]), tonumber(meta[2]) or 0
local closed_until, used = tonumber(meta[3]) or 0, meta[4] and 1 or 0
local reply = {}

local function digits(number)
    return string.format('%.0f', number)
end

local function say(...)
    local words = {...}
    for i, word in ipairs(words) do
        words[i] = type(word) == 'number' and digits(word) or word
    end
    reply[#reply + 1] = table.concat(words, ' ') .. '\n'
end

local function split(line)
    local words = {}
    for word in line:gmatch('%S+') do
        words[#words + 1] = word
    end
    return words
end

-- It comes before a verb's other writes. A server that is out of memory or read-only refuses the
-- first write of a script, and so none is left half done.
local function count_change()
    changes = call('HINCRBY', META, 'changes', 1)
    return changes
end

-- Budgets. The arithmetic is that of policy/budget.c.

local function account_of(words)
    return {tenant = ACCOUNTS .. words[1], key = words[2], name = ACCOUNT .. words[1] .. ':' .. words[2]}
end

local function keep(account, keep_ms)
    if call('PTTL', account.name) < keep_ms and call('PEXPIRE', account.name, digits(keep_ms + 1000)) == 1 then
        call('ZADD', account.tenant, digits(now + keep_ms + 1000), account.key)
        if call('PTTL', account.tenant) < keep_ms + 1000 then
            call('PEXPIRE', account.tenant, digits(keep_ms + 1000))
        end
    end
end

local function has_room(account, most)
    local lapsed = math.min(call('ZCOUNT', account.tenant, 0, digits(now)), BATCH)
    if lapsed > 0 then
        call('ZREMRANGEBYRANK', account.tenant, 0, lapsed - 1)
    end
    return call('ZCARD', account.tenant) < most
end

-- Read the slots that still count, oldest first, and add them up.
local function read_window(debit)
    local fields = call('HGETALL', debit.name)
    debit.slot = debit.slot_ms > 0 and math.floor(now / debit.slot_ms) or 0
    debit.is_new, debit.window, debit.stale, debit.total = #fields == 0, {}, {}, 0
    for i = 1, #fields, 2 do
        local slot, amount = tonumber(fields[i]), tonumber(fields[i + 1])
        if slot < debit.slot - SLOTS then
            table.insert(debit.stale, fields[i])
        else
            table.insert(debit.window, {slot, amount})
            debit.total = debit.total + amount
        end
    end
end

-- Milliseconds until the debit would fit, or 0 for never.
local function wait_for(debit)
    if debit.slot_ms == 0 or debit.amount > debit.limit then
        return 0
    end
    local total = debit.total
    table.sort(debit.window, function(a, b) return a[1] < b[1] end)
    for _, spent in ipairs(debit.window) do
        total = total - spent[2]
        if total + debit.amount <= debit.limit then
            return (spent[1] + SLOTS + 1) * debit.slot_ms - now
        end
    end
end

local verbs = {}

-- charge MOST_ACCOUNTS CREDIT CREDIT_MS, and for each debit
-- TENANT KEY LIMIT SLOT_MS AMOUNT KEEP_MS TAKES_CREDIT.
-- The reply is "over INDEX WAIT_MS", "full INDEX 0", or "paid CREDIT CREDIT_MS" and for each debit
-- SLOT TOTAL. Credit is at most a quarter of what is left, and ends with its slot.
function verbs.charge(words, lines)
    local debits, credit, credit_ms = {}, tonumber(words[3]), tonumber(words[4])
    if closed_until > now then
        return
    end
    for line in lines do
        local fields = split(line)
        local debit = account_of(fields)
        debit.limit, debit.slot_ms = tonumber(fields[3]), tonumber(fields[4])
        debit.amount, debit.keep_ms = tonumber(fields[5]), tonumber(fields[6])
        debit.takes_credit = fields[7] == '1'
        read_window(debit)
        if debit.amount > 0 and debit.total + debit.amount > debit.limit then
            if debit.slot_ms == 0 then
                keep(debit, debit.keep_ms)
            end
            return say('over', #debits, wait_for(debit))
        end
        if debit.is_new and not has_room(debit, tonumber(words[2])) then
            return say('full', #debits, 0)
        end
        if debit.takes_credit then
            local left = math.max(debit.limit - debit.total - debit.amount, 0)
            credit = math.min(credit, math.floor(left / 4))
            if debit.slot_ms > 0 then
                credit_ms = math.min(credit_ms, (debit.slot + 1) * debit.slot_ms - now)
            end
        end
        table.insert(debits, debit)
    end
    count_change()
    say('paid', credit, credit_ms)
    for _, debit in ipairs(debits) do
        local amount = debit.amount + (debit.takes_credit and credit or 0)
        say(debit.slot, call('HINCRBY', debit.name, digits(debit.slot), digits(amount)))
        if #debit.stale > 0 then
            call('HDEL', debit.name, unpack(debit.stale))
        end
        keep(debit, debit.keep_ms)
    end
end

-- refund AMOUNT, and for each debit TENANT KEY SLOT. The reply has SLOT TOTAL for each.
function verbs.refund(words, lines)
    count_change()
    for line in lines do
        local fields = split(line)
        local name, slot = account_of(fields).name, fields[3]
        local total = tonumber(call('HGET', name, slot))
        if total then
            total = math.max(total - words[2], 0)
            call('HSET', name, slot, digits(total))
        end
        say(slot, total or 0)
    end
end

-- restore-accounts, and lines from budget_table_export(). The replica that last charged a slot has
-- its total, and any other has less.
verbs['restore-accounts'] = function(_, lines)
    count_change()
    for line in lines do
        local fields = split(line)
        local account = account_of(fields)
        for i = 4, #fields, 2 do
            if tonumber(fields[i + 1]) > (tonumber(call('HGET', account.name, fields[i])) or 0) then
                call('HSET', account.name, fields[i], fields[i + 1])
            end
        end
        keep(account, tonumber(fields[3]))
    end
end

-- Revocations.

local function until_of(name)
    return tonumber(call('HGET', UNTIL, name)) or 0
end

local function put(name, time)
    call('ZADD', ORDER, digits(count_change()), name)
    call('HSET', UNTIL, name, digits(time))
    call('ZADD', REMOVAL, digits(math.max(time, now_s) + GRACE_S), name)
end

-- read CURSOR IS_GATEWAY. The reply is CURSOR HAS_MORE, and the entries that changed after the cursor.
function verbs.read(words)
    -- This removes nothing, but a read-only server refuses it. Such a one may be out of date.
    call('HDEL', META, 'nothing')
    if used == 0 and words[3] == '1' then
        used = call('HSET', META, 'used', 1)
    end
    for _, name in ipairs(call('ZRANGEBYSCORE', REMOVAL, 0, now_s, 'LIMIT', 0, BATCH)) do
        call('HDEL', UNTIL, name)
        call('ZREM', ORDER, name)
        call('ZREM', REMOVAL, name)
    end
    local found = call('ZRANGEBYSCORE', ORDER, '(' .. words[2], '+inf', 'WITHSCORES', 'LIMIT', 0, BATCH)
    say(tonumber(found[#found] or words[2]), #found == 2 * BATCH and 1 or 0)
    for i = 1, #found, 2 do
        say(until_of(found[i]), found[i])
    end
end

-- revoke NAME UNTIL MOST_ENTRIES. An UNTIL of 0 takes the entry back, and any other never shortens
-- it. The reply is "full", or the times BEFORE and AFTER, of which one that has passed is 0.
function verbs.revoke(words)
    local name, time, before = words[2], tonumber(words[3]), until_of(words[2])
    before = before > now_s and before or 0
    if time > 0 and before == 0 and
        call('ZCOUNT', REMOVAL, '(' .. digits(now_s + GRACE_S), '+inf') >= tonumber(words[4]) then
        return say('full')
    end
    time = time > 0 and math.max(time, before) or 0
    if time ~= before then
        put(name, time)
    end
    say(before, time)
end

-- restore-revocations, and entries.
verbs['restore-revocations'] = function(_, lines)
    for line in lines do
        local fields = split(line)
        if tonumber(fields[1]) > until_of(fields[2]) then
            put(fields[2], tonumber(fields[1]))
        end
    end
end

if not epoch or (known_epoch == epoch and known_changes > changes) then
    epoch = now_s * 1000000 + clock[2]
    call('HSET', META, 'epoch', digits(epoch))
end
if known_epoch ~= 0 and known_epoch ~= epoch then
    closed_until = now + CLOSED_MS
    call('HSET', META, 'closed_until', digits(closed_until))
end

local lines = ARGV[3]:gmatch('[^\n]+')
local words = split(lines())
verbs[words[1]](words, lines)
return table.concat({digits(epoch), digits(changes), closed_until > now and 1 or 0, used}, ' ') .. '\n' ..
    table.concat(reply)
