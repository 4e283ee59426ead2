#include "mpi/joint.h"

void ar_add_joint(ar_comm *comm, ar_joint *joint) {
    joint->number = comm->joints ? comm->joints->number + 1 : 0;
    joint->next = comm->joints, comm->joints = joint;
}

ar_joint *ar_find_joint(const ar_comm *comm, int64_t number) {
    ar_joint *joint = comm->joints;
    while (joint->number != number)
        joint = joint->next;
    return joint;
}

void ar_end_released(ar_comm *comm) {
    for (ar_joint **link = &comm->joints, *joint; (joint = *link) && ar_mpi_is_running();) {
        ar_broadcast_in(comm->all, &joint->released, sizeof joint->released, 0);
        if (joint->released)
            *link = joint->next, joint->end(joint);
        else
            link = &joint->next;
    }
}
