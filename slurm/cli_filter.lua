-- Optional: after `sbatch` at a terminal, print one line of advice on the job's --time and --mem.
--
-- First have the model prepared each night (`aad init --advice FOLDER`). Then set AAD below, put this file beside
-- slurm.conf on every host that submits jobs, and only then set CliFilterPlugins=lua: Slurm refuses to submit
-- anything while the file is missing. If you have a cli_filter.lua already, merge this one into it.
--
-- sbatch waits for nothing here. The job has been submitted when the advice starts, and that runs in the background,
-- so its line may come just after the prompt. If it fails or hangs, nothing is printed.

local AAD = "/opt/aadhpc/bin/aad"

-- The job's number is all that the shell is given; aad asks Slurm for the rest.
--   * Only a terminal gets the line. Whoever reads sbatch through a pipe would wait until the advice had closed it.
--   * The lock on that terminal lets a loop of submissions start one piece of advice at a time.
local COMMAND = [[
[ -t 2 ] || exit 0
(
    exec </dev/null >&2 2>/dev/null 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-
    cd / && exec /usr/bin/flock -n /dev/stdout /usr/bin/timeout -s KILL 10 %s advise --submitted %d
) &
]]

local is_wanted = false

function slurm_cli_setup_defaults(options, early_pass)
    return slurm.SUCCESS
end

function slurm_cli_pre_submit(options, pack_offset)
    -- The number of a job on another cluster would be some other job's here.
    pcall(function() is_wanted = options["type"] == "sbatch" and (options["clusters"] or "") == "" end)
    return slurm.SUCCESS
end

function slurm_cli_post_submit(pack_offset, job_id, step_id)
    pcall(function()
        if is_wanted and pack_offset == 0 then
            os.execute(string.format(COMMAND, AAD, job_id))
        end
    end)
    return slurm.SUCCESS
end
