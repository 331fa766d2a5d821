-- Stores one batch of one partition, or nothing. A script cannot roll back, so it checks first.
local head, products, journal, pages, outbox = unpack(KEYS)
local owner, sequence, offsets, progress, outputs, entry, restarts_journal, bookmarks, added,
  dropped = unpack(ARGV, 1, 10)

local stored = redis.call('HMGET', head, 'owner', 'sequence')
if stored[1] ~= owner then return 0 end
if stored[2] == sequence then return 1 end -- sent again because our reply was lost
if tonumber(stored[2]) ~= sequence - 1 then return 0 end

-- A command that is denied halfway would leave half a batch.
for _, call in ipairs(redis.acl_check_cmd and {
  {'UNLINK', journal}, {'RPUSH', journal, ''}, {'HDEL', pages, ''}, {'SET', outbox, ''}
} or {}) do
  if not redis.acl_check_cmd(unpack(call)) then
    return redis.error_reply('NOPERM this user may not run ' .. call[1])
  end
end

local next = 11
local function with_arguments(command, key, count)
  local last = next + count - 1
  for first = next, last, 1000 do
    redis.call(command, key, unpack(ARGV, first, math.min(first + 999, last)))
  end
  next = last + 1
end

-- Redis tests its memory limit only at a script's first write, and only if that write can grow.
redis.call('HSET', head, 'sequence', sequence, 'offsets', offsets, 'progress', progress,
  'bookmarks', bookmarks)
with_arguments('HSET', pages, 2 * added)
with_arguments('HDEL', pages, dropped)
with_arguments('HSET', products, #ARGV - next + 1)
if restarts_journal == '1' then redis.call('UNLINK', journal) end
if entry ~= '' then redis.call('RPUSH', journal, entry) end
if outputs == '' then redis.call('UNLINK', outbox) else redis.call('SET', outbox, outputs) end
return 1
