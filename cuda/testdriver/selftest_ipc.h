// The selftest's cases with two processes. This one exports an allocation, and the program run again imports it.
#pragma once

namespace {

CUipcMemHandle handle;
CUdeviceptr imported;

CUresult import() { return cuIpcOpenMemHandle(&imported, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS); }

bool fill(unsigned value) { return !cuMemsetD32Async(device, value, N, first) && !cuStreamSynchronize(first); }

// The importer gets the handle and then one letter for each step, and answers each with whether it went well.
int run_importer() {
    if (read(STDIN_FILENO, &handle, sizeof handle) != sizeof handle) return 1;
    for (char step; read(STDIN_FILENO, &step, 1) == 1;) {
        const bool fine = step == 'o'   ? !import()
                          : step == 'q' ? !cuMemcpyDtoHAsync(host, imported, BYTES, first)
                          : step == 'w' ? !cuStreamSynchronize(first) && host[N - 1] == 7
                                        : !cuIpcCloseMemHandle(imported);
        if (write(STDIN_FILENO, &fine, 1) != 1) break;
    }
    return 0;
}

struct Importer {
    int ends[2];
    pid_t pid;

    Importer() {
        fill(7), cuIpcGetMemHandle(&handle, device), socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
        if ((pid = fork()) == 0) {
            dup2(ends[1], STDIN_FILENO), close(ends[0]);
            execl("/proc/self/exe", "selftest", "import", nullptr);
        }
        close(ends[1]), send(ends[0], &handle, sizeof handle, 0);
    }

    // The steps are to open, to queue a copy, to wait for it and to close. If it ends, this process ends alike.
    bool does(const char *steps) {
        bool fine = true;
        for (int status; *steps && fine; steps++)
            if (send(ends[0], steps, 1, 0) != 1 || read(ends[0], &fine, 1) != 1)
                waitpid(pid, &status, 0), _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
        return fine;
    }

    bool dies() { return !kill(pid, SIGKILL) && waitpid(pid, nullptr, 0) == pid; }
};

template <typename Steps> bool with_importer(Steps steps) {
    Importer importer;
    return steps(importer);
}

bool a_fork_cannot_import() {
    cuIpcGetMemHandle(&handle, device);
    if (fork() == 0) _exit(import() != CUDA_ERROR_NOT_INITIALIZED || cuInit(0) != CUDA_ERROR_NOT_INITIALIZED);
    int status;
    return wait(&status), status == 0;
}

} // namespace
